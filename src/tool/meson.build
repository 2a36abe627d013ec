# The compiler's headers know the system calls. Two of their constants only look like one.
syscall_macros = custom_target('syscall_macros.h',
  output: 'syscall_macros.h',
  capture: true,
  command: cc.cmd_array() + ['-E', '-dM', '-include', 'sys/syscall.h', '-xc', '/dev/null'])
syscall_names = custom_target('syscall_names.inc',
  input: syscall_macros,
  output: 'syscall_names.inc',
  capture: true,
  command: [find_program('sed'), '-nE',
    '-e', '/ __NR_(syscalls|arch_specific_syscall) /d',
    '-e', 's/^#define __NR_([a-z0-9_]+) .*/SYSCALL(&)/', '-e', 'T',
    '-e', 's/#define __NR_//', '-e', 's/ .*/)/p', '@INPUT@'])

tool_modules = declare_dependency(
  link_whole: static_library('tool_modules',
    'module.c', 'module_file.c', 'module_functions.c', 'module_lines.c', 'module_markers.c',
    'module_pattern.c', 'module_variables.c', 'syscall_names.c', syscall_names,
    c_args: '-DPERCH_CPU="@0@"'.format(cpu),
    dependencies: [image, debuginfo, demangle]),
  dependencies: [image, debuginfo, demangle])

# Only tools call most of this, so all of it is linked, and the executable exports it.
toolbox_dependencies = [tool_modules, builtin, translate]
toolbox = declare_dependency(
  link_whole: static_library('toolbox',
    'flow.c', 'image.c', 'insn.c', 'jit_module.c', 'listing.c', 'loader.c', 'memory.c', 'operations.c', 'output.c',
    'places.c', 'plan.c', 'probes.c', 'process.c', 'responses.c', 'shadow.c', 'sites.c', 'stand_ins.c',
    'threads.c', 'toolbox.c', 'values.c', 'weave.c',
    dependencies: [image, translate]),
  link_args: '-Wl,--export-dynamic-symbol=perch_*',
  dependencies: toolbox_dependencies)
