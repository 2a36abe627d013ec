builtin_tools += {'sharing': shared_module('tool-sharing',
  'allocations.c', 'coherence.c', 'report.c', 'sharing.c',
  dependencies: tool_heap, kwargs: tool_arguments)}
