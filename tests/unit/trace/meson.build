trace_test_dependencies = cli_reading_dependencies + [dependency('cmocka')]
trace_test_support = static_library('trace-test-support',
  'model.c', 'shop.c', 'support.c', cli_reading_sources,
  dependencies: trace_test_dependencies)

foreach name : [
  'commands', 'containers', 'convergence', 'damage', 'round_trip', 'stacks', 'text', 'writer']
  test('trace-' + name,
    executable('test-trace-' + name, name + '_test.c',
      c_args: [
        '-DTEST_DATA="@0@"'.format(meson.project_source_root() / 'tests/data'),
        '-DTEST_SOURCES="@0@"'.format(meson.current_source_dir())],
      link_args: '-Wl,--build-id',
      link_with: trace_test_support, dependencies: trace_test_dependencies),
    suite: 'unit', timeout: 300)
endforeach
