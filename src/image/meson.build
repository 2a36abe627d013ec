image_dependencies = [base, isa, dependency('libelf'), dependency('libdw')]
image = declare_dependency(
  dependencies: image_dependencies,
  link_with: static_library('image',
    'debug_file.c', 'file.c', 'frames.c', 'jit_names.c', 'layout.c', 'line_program.c', 'lines.c', 'names.c', 'notes.c',
    'plt.c', 'scopes.c', 'symbols.c',
    dependencies: image_dependencies))
