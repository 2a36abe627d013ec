target = declare_dependency(
  link_with: static_library('target',
    'cgroup.c', 'event.c', 'exec.c', 'family.c', 'handover.c', 'inject.c', 'likeness.c', 'lineage.c', 'maps.c',
    'padding.c', 'process.c', 'restart.c', 'sampler.c', 'seccomp.c', 'tracee.c', 'transfer.c', 'wakeup.c',
    'way_out.c',
    dependencies: [base, arch, image, dependency('libxxhash')]),
  dependencies: [base, arch, image, dependency('libxxhash')])
