target = declare_dependency(
  link_with: static_library('target',
    'barrier.c', 'cgroup.c', 'event.c', 'exec.c', 'family.c', 'handover.c', 'inject.c',
    'jit_files.c', 'likeness.c', 'lineage.c', 'maps.c',
    'padding.c', 'process.c', 'restart.c', 'sampler.c', 'seccomp.c', 'tracee.c', 'transfer.c', 'wakeup.c',
    'way_out.c',
    dependencies: [base, arch, image, dependency('libxxhash')]),
  dependencies: [base, arch, image, dependency('libxxhash')])
