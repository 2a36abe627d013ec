# libdebuginfod is loaded when it is needed.
debuginfo_dependencies = [profile, image]
debuginfo = declare_dependency(
  link_with: static_library('debuginfo', 'debuginfo.c', 'inlines.c', 'search.c',
    dependencies: debuginfo_dependencies),
  dependencies: debuginfo_dependencies)
