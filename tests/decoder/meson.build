describe_aarch64 = executable('describe_aarch64', 'describe.c', dependencies: isa)
view = executable('view', 'view.c', dependencies: isa)

# objdump reads only this CPU's code. tests/arm64 compares AArch64's with LLVM.
view_tests = ['tests.decoder.test_views' + (cpu == 'x86_64' ? '' : '.Views')]
test('instruction_views', find_program('/usr/bin/python3'),
  args: ['-B', '-m', 'unittest', '-v', view_tests],
  env: {'VIEW': view.full_path(), 'PYTHONPATH': meson.project_source_root()},
  suite: 'unit', depends: view, timeout: 300)
