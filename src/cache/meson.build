cache = declare_dependency(
  link_with: static_library('cache', 'cache.c', 'contents.c', 'geometry.c', 'owner.c', 'sheets.c',
    'slots.c',
    dependencies: [target, runtime]),
  dependencies: [target, runtime])
