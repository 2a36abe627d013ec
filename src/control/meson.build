control = declare_dependency(
  link_with: static_library('control',
    'attachment.c', 'bookmarks.c', 'handling.c', 'holdback.c', 'patching.c', 'tooling.c', 'budget.c', 'calls.c', 'children.c', 'coherence.c', 'counts.c', 'datagram.c',
    'departure.c', 'dials.c', 'eviction.c', 'flow.c', 'forecast.c', 'gather.c', 'governor.c',
    'jit.c', 'naming.c', 'pacing.c', 'lookout.c', 'memory.c', 'meter.c', 'namer.c', 'path.c', 'preflight.c', 'recorder.c',
    'recording.c', 'remote.c', 'remote_client.c', 'rescue.c', 'schedule.c', 'session.c',
    'sharing.c', 'space.c', 'standstill.c', 'stops.c', 'stubs.c', 'tally.c', 'thread.c',
    'toll.c', 'unwind.c', 'visit.c', 'volunteer.c', 'warmup.c', 'window.c', 'witness.c',
    dependencies: [toolbox, translate, trace, threads]),
  dependencies: [toolbox, translate, trace, threads])
