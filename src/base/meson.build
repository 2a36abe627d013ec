base_dependencies = dependency('libxxhash')
base = declare_dependency(
  include_directories: src_include,
  dependencies: base_dependencies,
  link_with: static_library('base', 'core.c', 'error.c', 'file.c', 'histogram.c',
    'intervals.c', 'map.c', 'pool.c', 'texts.c', 'thread.c',
    include_directories: src_include, dependencies: base_dependencies))

demangle_dependencies = [base, cc.find_library('iberty', has_headers: 'libiberty/demangle.h')]
demangle = declare_dependency(
  link_with: static_library('demangle', 'demangle.c', dependencies: demangle_dependencies),
  dependencies: demangle_dependencies)
