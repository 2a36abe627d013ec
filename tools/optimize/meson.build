# Its containers and its grammar are perch's own, but are built as a tool's code is.
builtin_tools += {'optimize': shared_module('tool-optimize',
  'beacons.c', 'layout.c', 'misses.c', 'optimize.c', 'peephole.c', 'planner.c', 'prefetch.c',
  'profile.c', 'trial.c',
  '../../src/base/core.c', '../../src/base/map.c', '../../src/profile/sequitur.c',
  '../../src/profile/streams.c',
  link_with: tool_common, dependencies: cc.find_library('m'),
  kwargs: tool_arguments + {'include_directories': src_include})}
