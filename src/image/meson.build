image_dependencies = [base, dependency('libelf'), dependency('libdw')]
image = declare_dependency(
  dependencies: image_dependencies,
  link_with: static_library('image',
    'layout.c', 'notes.c',
    dependencies: image_dependencies))
