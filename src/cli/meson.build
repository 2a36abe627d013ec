cli_shared_sources = files('cli.c', 'text.c')
cli_sources = cli_shared_sources + files(
  'dump.c',
  'export.c',
  'info.c',
  'main.c',
  'reading.c',
  'report.c',
)
cli_dependencies = [export, dependency('jansson')]
