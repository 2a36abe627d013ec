translate = declare_dependency(
  link_with: static_library('translate',
    'ahead.c', 'assemble.c', 'checks.c', 'code_page.c', 'cycles.c', 'discover.c', 'exclusive.c', 'footholds.c',
    'footprints.c', 'generated.c', 'gate_pages.c',
    'gates.c', 'guards.c', 'hot_list.c', 'inline.c', 'links.c',
    'modules.c', 'passes.c', 'plan.c', 'planning.c',
    'recover.c', 'region.c', 'rseq.c', 'screen.c', 'segments.c', 'stores.c', 'stubs.c', 'translator.c',
    dependencies: cache),
  dependencies: cache)
