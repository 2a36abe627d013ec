arch_sources = files(
  'arch.c', 'borrow.c', 'decode.c', 'encode.c', 'inserted.c', 'relocate.c', 'routines.c',
  'sequences.c', 'syscalls.c', 'thread.c')
arch_libraries = [cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')]
runtime_cpu_flags = ['-mno-red-zone', '-fcf-protection=none']
