profile_dependencies = [trace, isa, demangle, cc.find_library('m')]
profile_sources = files(
  # Counting edges
  'convergence.c', 'counter.c', 'focus.c', 'ledger.c', 'profile.c', 'runs.c', 'scale.c',
  'strides.c', 'sums.c', 'tally.c',
  # What follows from them
  'coverage.c', 'hot.c', 'instructions.c', 'names.c', 'plt.c',
  # What takes their order
  'latency.c', 'routes.c', 'sequitur.c', 'stacks.c', 'streams.c', 'tree.c',
  # Several profiles
  'comparison.c', 'merger.c', 'merger_write.c')
profile = declare_dependency(
  link_with: static_library('profile', profile_sources, dependencies: profile_dependencies),
  dependencies: profile_dependencies)
