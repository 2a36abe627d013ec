arch_sources = files(
  'gate.c', 'quick.c', 'statement.c', 'stores.c',
  'arch.c', 'encode.c', 'inserted.c', 'relocate.c', 'routines.c', 'sequences.c', 'thread.c')
runtime_cpu_flags = ['-mno-red-zone', '-fcf-protection=none']
tool_cpu_flags = []
