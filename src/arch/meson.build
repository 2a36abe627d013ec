# Both decoders are built for any host, and the rest of a back end only for its own.
isa_dependencies = [base, cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')]
isa = declare_dependency(
  link_with: static_library('isa', 'flow.c', 'isa.c', 'syntax.c',
    'aarch64/flow.c', 'aarch64/flow_memory.c', 'aarch64/flow_vector.c',
    'x86_64/flow.c', 'x86_64/flow_vector.c',
    'aarch64/accesses.c', 'aarch64/decode.c', 'aarch64/isa.c', 'aarch64/operands.c',
    'aarch64/syntax.c', 'aarch64/view.c',
    'x86_64/decode.c', 'x86_64/isa.c', 'x86_64/syntax.c', 'x86_64/view.c',
    dependencies: isa_dependencies),
  dependencies: isa_dependencies)

cpu = host_machine.cpu_family()
if not import('fs').is_dir(cpu)
  error('perch has no back end for @0@; it runs on x86_64 and aarch64'.format(cpu))
endif

# Gives arch_sources, runtime_cpu_flags and tool_cpu_flags.
subdir(cpu)
arch_directory = meson.current_source_dir() / cpu

arch = declare_dependency(
  link_with: static_library('arch',
    'borrow.c', 'emitter.c', 'gate.c', 'ir.c', 'routines.c', 'screen.c', 'sequences.c',
    'statement.c', 'ticks.c',
    arch_sources, dependencies: isa),
  dependencies: isa)
