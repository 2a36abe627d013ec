control = declare_dependency(
  link_with: static_library('control',
    'attachment.c', 'budget.c', 'calls.c', 'children.c', 'coherence.c', 'counts.c', 'departure.c',
    'eviction.c', 'flow.c', 'forecast.c', 'gather.c', 'lookout.c', 'namer.c', 'path.c',
    'preflight.c', 'recorder.c', 'recording.c', 'rescue.c', 'schedule.c', 'session.c', 'sharing.c',
    'space.c', 'stops.c', 'stubs.c', 'thread.c', 'visit.c', 'volunteer.c', 'warmup.c', 'window.c',
    dependencies: [translate, trace, threads]),
  dependencies: [translate, trace, threads])
