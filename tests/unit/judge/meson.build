test('judge',
  executable('test-judge', 'judge_test.c',
    c_args: '-DTEST_SOURCES="@0@"'.format(meson.current_source_dir()),
    link_with: trace_test_support, dependencies: trace_test_dependencies),
  suite: 'unit', timeout: 300)
