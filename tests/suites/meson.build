test('csmith', test_python,
  args: ['-B', '-m', 'tests.csmith', '--perch', perch, '--programs', '4', '--jobs', '1'],
  env: {'PYTHONPATH': meson.project_source_root()}, suite: 'suites', timeout: 1200)
test('suites', test_python, args: ['-B', '-m', 'tests.suites', '--perch', perch, 'short'],
  env: {'PYTHONPATH': meson.project_source_root()}, suite: 'suites', timeout: 1200,
  is_parallel: false)
