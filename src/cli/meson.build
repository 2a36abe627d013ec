# The compiler does not list what the assembler includes, so a header stands for the page's files.
page_header = custom_target(
  input: ['page/body.html', 'page/script.js', 'page/style.css'], output: 'page.h', capture: true,
  command: ['sh', '-c', '''echo '#define PAGE_FOLDER "'"$0"'" /*' "$(cat "$@" | cksum) */"''',
    meson.current_source_dir() / 'page', '@INPUT@'])

# These need nothing of the live side, and the unit tests link them too.
cli_reading_sources = files(
  'cli.c', 'diff.c', 'draft.c', 'dump.c', 'export.c', 'findings.c', 'findings_html.c',
  'findings_json.c', 'findings_text.c', 'findings_timeline.c', 'info.c', 'input.c', 'merge.c',
  'reading.c',
  'repair.c', 'report.c', 'report_annotate.c', 'report_graphs.c', 'report_hot.c', 'report_html.c',
  'report_latency.c', 'report_paths.c', 'report_streams.c', 'text.c', 'caller.c')
cli_reading_dependencies = [export, fleet, judge,
  declare_dependency(sources: page_header, include_directories: include_directories('.'))]

cli_sources = cli_reading_sources + files(
  'adapt.c', 'adjust.c', 'agent.c', 'check.c', 'clean.c', 'engine.c', 'live.c', 'main.c',
  'options.c', 'output.c', 'probe.c', 'record.c', 'run.c', 'status.c')
cli_dependencies = cli_reading_dependencies + [control, adapt, agent]
