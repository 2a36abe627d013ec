# libtracefs is loaded when it is needed.
adapt_dependencies = [judge, control, profile,
  dependency('libtracefs').partial_dependency(compile_args: true).as_system()]
adapt = declare_dependency(
  link_with: static_library('adapt',
    'adapt.c', 'census.c', 'closeup.c', 'components.c', 'escalation.c', 'formats.c',
    'latency.c', 'launch.c', 'purse.c', 'sampling.c', 'sites.c', 'surge.c', 'tracepoints.c', 'walk.c',
    dependencies: adapt_dependencies),
  dependencies: [judge, control, profile])
