export_dependencies = [debuginfo, dependency('jansson')]
export_sources = files(
  'choose.c', 'export.c', 'flame.c', 'flow.c', 'outline.c', 'portions.c',
  # The formats
  'autofdo.c', 'bolt.c', 'callgrind.c', 'drcov.c', 'folded.c', 'lcov.c', 'perfetto.c', 'pprof.c')
export = declare_dependency(
  link_with: static_library('export', export_sources, dependencies: export_dependencies),
  dependencies: export_dependencies)
