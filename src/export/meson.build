export_dependencies = [profile, isa, image]
export_sources = files('bolt.c', 'choose.c', 'export.c', 'flow.c', 'outline.c')
export = declare_dependency(
  link_with: static_library('export', export_sources, dependencies: export_dependencies),
  dependencies: export_dependencies)
