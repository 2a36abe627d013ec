trace_dependencies = [base, threads, dependency('libzstd'), dependency('libxxhash')]
trace_sources = files(
  'codec.c',
  'format.c',
  'packer.c',
  'spool.c',
  'wire.c',
  'writer.c',
)
trace = declare_dependency(
  link_with: static_library('trace', trace_sources, dependencies: trace_dependencies),
  dependencies: trace_dependencies)
