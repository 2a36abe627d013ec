tool_test_programs = [
  examples,
  shared_module('witness', 'witness.c', 'abi.c', kwargs: tool_arguments),
  shared_module('culprit', 'culprit.c', kwargs: tool_arguments),
  shared_module('meddler', 'meddler.c', kwargs: tool_arguments),
  executable('subject', '../programs/subject.c', kwargs: test_program + {
    'build_rpath': meson.project_build_root() / 'tests/e2e', 'link_args': '-Wl,--build-id'}),
  executable('subject_static', '../programs/subject.c', c_args: '-DNO_PLUGINS', kwargs: static_program),
]
tool_test = e2e_test + {
  'depends': [e2e_test['depends'], tool_test_programs],
  'env': test_environment + {'PROGRAMS': ':'.join([
    test_environment['PROGRAMS'], meson.current_build_dir(), meson.project_build_root() / 'examples'])},
}

# The first three need neither a compiler nor another tracer, and so run in a guest too.
foreach name : ['tools', 'examples', 'library', 'installed', 'tool_oracles']
  test(name, test_python, args: ['-m', 'unittest', '-v', 'test_' + name], kwargs: tool_test)
endforeach
