base = declare_dependency(
  include_directories: src_include,
  link_with: static_library('base', 'core.c', 'error.c', 'file.c', 'histogram.c',
    'map.c', 'pool.c', 'thread.c',
    include_directories: src_include))
