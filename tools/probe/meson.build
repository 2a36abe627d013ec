probe_sources = files(
  'builtins.c', 'checker.c', 'format.c', 'generator.c', 'lexer.c', 'machine.c', 'maps.c', 'names.c',
  'parser.c', 'points.c', 'probe.c', 'script.c', 'sites.c', 'table.c')

# Maps swap 16 bytes at once, which the first x86-64 CPUs could not.
probe_flags = tool_flags + cc.get_supported_arguments('-mcx16')

builtin_tools += {'probe': shared_module('tool-probe', probe_sources,
  kwargs: tool_arguments + {'c_args': probe_flags})}
