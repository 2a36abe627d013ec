profile_dependencies = [
  trace, cc.find_library('iberty', has_headers: 'libiberty/demangle.h'), cc.find_library('m')]
profile_sources = files(
  'convergence.c', 'counter.c', 'hot.c', 'ledger.c', 'names.c', 'plt.c', 'profile.c', 'runs.c',
  'strides.c', 'sums.c', 'tally.c')
profile = declare_dependency(
  link_with: static_library('profile', profile_sources, dependencies: profile_dependencies),
  dependencies: profile_dependencies)
