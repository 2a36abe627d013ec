# The samples are built by hand, so that the build's own options (sanitizers, say) stay out of them.
sample_flags = {
  'dwarf5': ['-gdwarf-5', '-rdynamic'],
  'dwarf4': ['-gdwarf-4', '-no-pie'],
  'dwarf64': ['-gdwarf-5', '-gdwarf64', '-gno-as-loc-support'],
  'compressed': ['-g', '-gz'],
  'collected': ['-g', '-ffunction-sections', '-Wl,--gc-sections'],
  'ibt': {
    'x86_64': ['-g', '-fcf-protection', '-Wl,-z,ibtplt,-z,now'],
    'aarch64': ['-g', '-no-pie', '-mbranch-protection=standard', '-Wl,-z,force-bti,-z,pac-plt'],
  }[host_machine.cpu_family()],
  'lld': ['-g', '-fuse-ld=lld'],
  'static': ['-g', '-static', '-Wl,--eh-frame-hdr'],
  'static-pie': ['-g', '-static-pie'],
  'no-id': ['-g', '-Wl,--build-id=none'],
}
samples = []
foreach name, flags : sample_flags
  samples += custom_target('sample-' + name, input: 'sample.c', output: 'sample-' + name,
    command: [cc.cmd_array(), '-O2', '-Wl,--build-id', flags, '@INPUT@', '-o', '@OUTPUT@'])
endforeach

sample_edits = {
  'stripped': '--strip-all',
  'debug': '--only-keep-debug',
  'no-aranges': '--remove-section=.debug_aranges',
}
foreach name, edit : sample_edits
  samples += custom_target('sample-' + name, input: samples[0], output: 'sample-' + name,
    command: [objcopy, edit, '@INPUT@', '@OUTPUT@'])
endforeach

image_test_dependencies = [image, threads, dependency('cmocka')]
image_test_support = static_library('image-test-support', 'support.c',
  dependencies: image_test_dependencies)
image_tests = {
  'layout': [],
  'symbols': [],
  'lines': [],
  'fuzz': [],
  'namer': files(meson.project_source_root() / 'src/control/namer.c'),
}
foreach name, sources : image_tests
  test('image-' + name,
    executable('test-image-' + name, name + '_test.c', sources,
      link_with: image_test_support, dependencies: image_test_dependencies),
    suite: 'unit', depends: samples, workdir: meson.current_build_dir(), timeout: 300)
endforeach
