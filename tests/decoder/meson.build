describe_aarch64 = executable('describe_aarch64', 'describe.c', dependencies: isa)
