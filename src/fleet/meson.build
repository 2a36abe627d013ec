# libcurl is loaded when it is needed.
fleet = declare_dependency(
  link_with: static_library('fleet', 'clickhouse.c', 'fetch.c', 'rows.c', 'send.c',
    dependencies: profile),
  dependencies: profile)
