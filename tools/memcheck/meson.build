builtin_tools += {'memcheck': shared_module('tool-memcheck',
  # These run in the target,
  'allocator.c', 'bits.c', 'complain.c', 'interpret.c', 'marks.c', 'quarantine.c', 'strings.c',
  'syscalls.c', 'syscall_table.c',
  # and these in the controller.
  'hooks.c', 'instrument.c', 'leaks.c', 'memcheck.c', 'pointers.c', 'report.c', 'suppressions.c',
  dependencies: tool_heap, kwargs: tool_arguments)}
