shadow_test_programs = [
  shared_module('mirror', 'mirror.c', kwargs: tool_arguments),
  executable('mover', 'mover.c', kwargs: test_program),
  executable('awkward', 'awkward.c', kwargs: test_program),
  executable('awkward_static', 'awkward.c', kwargs: static_program),
  executable('planted', 'planted.c', kwargs: test_program),
  executable('contenders', 'contenders.c', kwargs: test_program),
]
faulty_flags = ['-fno-optimize-sibling-calls', '-fno-builtin-finite', '-Wno-maybe-uninitialized']
foreach level : ['0', '2']
  shadow_test_programs += executable('faults_O' + level,
    'faults.c', 'faults_of_access.c', 'faults_of_owner.cc', 'faults_of_value.c',
    c_args: faulty_flags, cpp_args: faulty_flags, kwargs: test_program + {
      'override_options': test_program['override_options'] + ['optimization=' + level]})
endforeach
shadow_test = e2e_test + {
  'depends': [tool_test['depends'], shadow_test_programs],
  'env': tool_test['env'] + {'PROGRAMS': tool_test['env']['PROGRAMS'] + ':' + meson.current_build_dir()},
}

# The last needs Valgrind and real programs. The others run in a guest too.
foreach name : ['shadow', 'memcheck', 'contention', 'memcheck_oracle']
  test(name, test_python, args: ['-m', 'unittest', '-v', 'test_' + name], kwargs: shadow_test)
endforeach

# For a guest that has little time.
test('memcheck_briefly', test_python,
  args: ['-m', 'unittest', '-v', 'test_memcheck.Command.test_text_has_all_three_stacks'],
  kwargs: shadow_test)
