arch_sources = files(
  'gate.c', 'statement.c', 'stores.c',
  'arch.c', 'encode.c', 'inserted.c', 'relocate.c', 'routines.c', 'sequences.c', 'stops.c',
  'stubs.c', 'thread.c')
# The runtime keeps the base, and has no library for atomics and no use for keys.
runtime_cpu_flags = [
  '-ffixed-x18', '-mno-outline-atomics', '-mbranch-protection=none', '-mcmodel=tiny']
tool_cpu_flags = ['-mno-outline-atomics']
