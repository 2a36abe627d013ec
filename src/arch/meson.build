cpu = host_machine.cpu_family()
if not import('fs').is_dir(cpu)
  error('perch has no back end for @0@; it runs on x86_64'.format(cpu))
endif

# Gives arch_sources, arch_libraries and runtime_cpu_flags.
subdir(cpu)
arch_directory = meson.current_source_dir() / cpu

arch = declare_dependency(
  link_with: static_library('arch', 'emitter.c', 'ir.c', arch_sources,
                            dependencies: [base, arch_libraries]),
  dependencies: [base, arch_libraries])
