control_test_dependencies = [control, trace_test_dependencies]
control_test_support = static_library('control-test-support',
  'chance.c', 'fenced.c', 'ring.c', 'story.c',
  link_with: trace_test_support, dependencies: control_test_dependencies)

foreach name : ['hot_list', 'path', 'recorder', 'recover', 'rescue', 'slots']
  test('control-' + name,
    executable('test-control-' + name, name + '_test.c',
      link_with: control_test_support, dependencies: control_test_dependencies),
    suite: 'unit', timeout: 300)
endforeach

foreach name : ['governor', 'toll']
  test('control-' + name,
    executable('test-control-' + name, name + '_test.c',
      dependencies: [control, dependency('cmocka')]),
    suite: 'unit')
endforeach
