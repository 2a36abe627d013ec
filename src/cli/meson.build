# These need nothing of the live side, and the unit tests link them too.
cli_reading_sources = files(
  'cli.c', 'dump.c', 'export.c', 'info.c', 'reading.c', 'report.c', 'text.c')
cli_reading_dependencies = [export, dependency('jansson')]

cli_sources = cli_reading_sources + files(
  'adjust.c', 'check.c', 'clean.c', 'engine.c', 'live.c', 'main.c', 'options.c', 'output.c',
  'record.c', 'run.c', 'status.c')
cli_dependencies = cli_reading_dependencies + [control]
