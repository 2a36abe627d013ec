add_languages('cpp', native: false)

# As for the images' samples, the build's own options stay out.
module_samples = []
foreach name, flags : {
  'optimized': ['-O2', '-g', '-rdynamic', '-Wl,--default-symver'],
  'plain': ['-O0', '-gdwarf-4', '-no-pie'],
  'split': ['-O2', '-g', '-freorder-blocks-and-partition'],
  'compressed': ['-O1', '-g', '-gz'],
}
  module_samples += custom_target('module-sample-' + name,
    input: 'sample.cc', output: 'sample-' + name,
    command: [meson.get_compiler('cpp').cmd_array(), flags, '-fno-toplevel-reorder',
      '-Wl,--build-id', '@INPUT@', '-o', '@OUTPUT@'])
endforeach

test('module',
  executable('test-module', 'module_test.c',
    c_args: '-DSOURCE="@0@"'.format(meson.current_source_dir() / 'sample.cc'),
    link_with: image_test_support, dependencies: [tool_modules, image_test_dependencies]),
  suite: 'unit', depends: module_samples, workdir: meson.current_build_dir(), timeout: 300)
