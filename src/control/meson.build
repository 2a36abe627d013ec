control = declare_dependency(
  link_with: static_library('control',
    'attachment.c', 'budget.c', 'calls.c', 'children.c', 'coherence.c', 'departure.c', 'forecast.c',
    'gather.c', 'lookout.c', 'namer.c', 'path.c', 'preflight.c', 'recorder.c', 'recording.c',
    'rescue.c', 'schedule.c', 'session.c', 'space.c', 'stops.c', 'stubs.c', 'thread.c', 'visit.c',
    'volunteer.c', 'window.c',
    dependencies: [translate, trace, threads]),
  dependencies: [translate, trace, threads])
