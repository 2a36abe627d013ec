project('perch', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPERCH_VERSION="@0@"'.format(meson.project_version()),
  '-Wconversion', '-Wshadow', '-Wformat=2', '-Wvla', '-Wundef',
  '-Wmissing-prototypes', '-Wstrict-prototypes',
  language: 'c')

src_include = include_directories('src', 'include')
threads = dependency('threads')

# Each folder gives a dependency named after it, and uses only those above it.
subdir('src/base')
subdir('src/trace')
subdir('src/arch')
subdir('src/profile')
subdir('src/judge')
subdir('src/image')
subdir('src/debuginfo')
subdir('src/export')
subdir('src/fleet')
subdir('src/runtime')
subdir('tools')
subdir('src/target')
subdir('src/cache')
subdir('src/translate')
subdir('src/tool')
subdir('src/control')
subdir('src/adapt')
subdir('src/agent')
subdir('src/cli')
subdir('src/library')

perch = executable('perch', cli_sources, dependencies: cli_dependencies)
libperch = shared_library('perch', library_sources, kwargs: library_arguments)
configure_file(input: 'packaging/perch.pc', output: 'perch.pc', configuration: {
  'VERSION': meson.project_version(),
  'FLAGS': ' '.join(tool_flags + '-fvisibility=hidden'),
  'LINK_FLAGS': ' '.join(tool_link_flags)})

if get_option('tests')
  subdir('examples')
  subdir('tests/unit')
  subdir('tests/decoder')
  subdir('tests/e2e')
  subdir('tests/soak')
  subdir('tests/hazards')
  subdir('tests/suites')
endif
