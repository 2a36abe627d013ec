# The compiler is called directly, so that no sanitizer, hardening or coverage flag can reach
# code that runs in a target.
runtime_elf = custom_target('runtime.elf',
  input: ['runtime.ld', 'runtime.c', 'handlers.c', 'services.c', 'backtrace.c', 'shadows.c',
    'screen.c'],
  output: 'runtime.elf',
  depend_files: [
    'abi.h', 'imports.h', 'internal.h', 'syscalls.h', 'tools_abi.h', 'transfer.h', 'way_out.h',
    'screen_abi.h', 'written.h',
    arch_directory / 'mirror.h',
    arch_directory / 'registers.h', arch_directory / 'runtime_cpu.h'],
  depfile: 'runtime.d',
  command: cc.cmd_array() + runtime_cpu_flags + [
    '-std=gnu11', '-O2', '-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-Wall', '-Wextra', '-Wconversion',
    get_option('werror') ? '-Werror' : '-Wno-error',
    '-I' + meson.project_source_root() / 'src', '-I' + arch_directory,
    '-I' + meson.project_source_root() / 'include',
    '-ffreestanding', '-fPIE', '-fno-stack-protector', '-fno-jump-tables',
    '-fno-asynchronous-unwind-tables', '-mgeneral-regs-only',
    '-nostdlib', '-static', '-no-pie', '-Wl,--build-id=none', '-T', '@INPUT0@',
    '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT1@', '@INPUT2@', '@INPUT3@',
    '@INPUT4@', '@INPUT5@', '@INPUT6@'])

objcopy = find_program('objcopy')
runtime_binary = custom_target('runtime.bin',
  input: runtime_elf,
  output: 'runtime.bin',
  command: [objcopy, '-O', 'binary', '-j', '.text', '@INPUT@', '@OUTPUT@'])

runtime_object = custom_target('image.o',
  input: ['image.c', runtime_binary],
  output: 'image.o',
  depend_files: 'image.h',
  command: cc.cmd_array() + [
    '-c', '-fPIC', '-I' + meson.project_source_root() / 'src', '-Wa,-I@OUTDIR@',
    '-o', '@OUTPUT@', '@INPUT0@'])

runtime = declare_dependency(link_with: static_library('runtime', runtime_object), dependencies: base)
