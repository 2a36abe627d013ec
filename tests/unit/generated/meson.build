test('generated',
  executable('test-generated', 'generated_test.c',
    dependencies: [image, profile, dependency('cmocka')]),
  suite: 'unit', timeout: 300)
