profile_dependencies = [trace, cc.find_library('iberty', has_headers: 'libiberty/demangle.h')]
profile_sources = files('counter.c', 'hot.c', 'names.c', 'plt.c', 'profile.c', 'tally.c')
profile = declare_dependency(
  link_with: static_library('profile', profile_sources, dependencies: profile_dependencies),
  dependencies: profile_dependencies)
