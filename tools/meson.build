# Handlers run in the target, so nothing may make them call a library. Users get the same flags from
# pkg-config. The functions of the interface stay undefined, since the executable gives them.
tool_flags = ['-fno-stack-protector', '-U_FORTIFY_SOURCE'] + tool_cpu_flags
tool_link_flags = ['-Wl,-z,now,-z,relro,-Bsymbolic']
tool_arguments = {
  'name_prefix': '',
  'include_directories': include_directories('../include'),
  'c_args': tool_flags,
  'link_args': tool_link_flags,
  'gnu_symbol_visibility': 'hidden',
  'override_options': ['b_sanitize=none', 'b_coverage=false', 'b_lto=false'],
}

tool_library_arguments = {
  'c_args': tool_flags,
  'include_directories': tool_arguments['include_directories'],
  'gnu_symbol_visibility': 'hidden',
  'override_options': tool_arguments['override_options'],
}
tool_common = static_library('tool-common', 'common.c', kwargs: tool_library_arguments)

# Shared modules, by the names that -t knows them by.
builtin_tools = {}
foreach name : ['branches', 'calls', 'coverage', 'memtrace', 'mix', 'references', 'syscalls']
  builtin_tools += {name: shared_module('tool-' + name, name + '.c', link_with: tool_common,
    kwargs: tool_arguments)}
endforeach
subdir('probe')
subdir('heap')
subdir('memcheck')
subdir('sharing')
subdir('optimize')

stripped_tools = []
foreach name, module : builtin_tools
  stripped_tools += custom_target(input: module, output: name + '.stripped',
    command: [objcopy, '--strip-debug', '@INPUT@', '@OUTPUT@'])
endforeach

# The compiler does not list what the assembler includes, so a header stands for those files.
builtin_list = custom_target(input: stripped_tools, output: 'builtin_list.h', capture: true,
  command: [files('list.sh'), '@INPUT@'])

builtin = declare_dependency(
  link_with: static_library('builtin', '../src/tool/builtin.c', builtin_list, dependencies: base),
  dependencies: base)
