# At the low address the engine's constants fit in 32 bits, and at the high one they do not.
recovery_subjects = []
foreach name, address : {'low': '0x70000000', 'high': '0x200000000000'}
  recovery_subjects += executable('subject_' + name, test_cpu / 'subject.S',
    include_directories: ['.', '../programs' / test_cpu],
    link_args: ['-static', '-nostdlib', '-Wl,--eh-frame-hdr', '-Wl,-Ttext-segment=' + address],
    override_options: test_program['override_options'])
endforeach

recovery = executable('recovery',
  'controller.c', 'counts.c', 'coverage.c', 'main.c', 'mortal.c', 'reference.c', 'rehearsal.c',
  'ring.c', 'scenarios.c', 'subject.c', 'verify.c', test_cpu / 'cpu.c', stepping_sources,
  link_args: '-Wl,--wrap=tracee_set_regs,--wrap=process_write',
  dependencies: [control, dependency('libxxhash')])

test('recovery', recovery, args: recovery_subjects, suite: 'e2e', timeout: 600)
