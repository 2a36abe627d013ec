translate = declare_dependency(
  link_with: static_library('translate',
    'discover.c', 'links.c', 'modules.c', 'passes.c', 'plan.c', 'recover.c', 'region.c', 'rseq.c',
    'translator.c',
    dependencies: cache),
  dependencies: cache)
