test('probe-script',
  executable('test-probe-script', 'script_test.c', 'mock.c', probe_sources, c_args: probe_flags,
    include_directories: [src_include, include_directories('../../../tools')],
    dependencies: [threads, dependency('cmocka')]),
  suite: 'unit', timeout: 300)
