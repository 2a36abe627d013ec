test('translate-hot_folder',
  executable('test-translate-hot_folder', 'hot_folder_test.c',
    link_with: control_test_support, dependencies: control_test_dependencies),
  suite: 'unit', timeout: 300)
