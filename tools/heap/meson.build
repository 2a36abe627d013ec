tool_heap = declare_dependency(
  link_with: [tool_common, static_library('tool-heap', 'frames.c', 'heap.c',
    dependencies: dependency('jansson'), kwargs: tool_library_arguments)],
  dependencies: dependency('jansson'))
