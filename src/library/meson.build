# The library itself is defined at the top, so that it is built beside the executable that it runs.
library_sources = files('child.c', 'driving.c', 'interface.c', 'reading.c')
library_arguments = {
  'dependencies': profile,
  'soversion': 0,
  'link_args': '-Wl,--version-script=' + meson.current_source_dir() / 'libperch.map',
  'link_depends': files('libperch.map'),
}
