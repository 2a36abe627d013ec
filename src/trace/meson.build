trace_dependencies = [base, threads, dependency('libzstd')]
trace_sources = files(
  # The format
  'codec.c', 'format.c', 'wire.c',
  # Writing
  'book.c', 'packer.c', 'spool.c', 'writer.c',
  # Reading
  'binary.c', 'blocks.c', 'catalog.c', 'counts.c', 'crew.c', 'file.c', 'layers.c', 'paths.c',
  'reader.c', 'references.c', 'replay.c', 'scan.c', 'spans.c',
)
trace = declare_dependency(
  link_with: static_library('trace', trace_sources, dependencies: trace_dependencies),
  dependencies: trace_dependencies)
