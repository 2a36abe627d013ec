# For the tests. Users build these with pkg-config, as docs/tools.md shows.
examples = []
foreach name : [
  'confine', 'count_blocks', 'edit_instructions', 'hit_once', 'replace_function', 'sample_calls',
  'switch_probes', 'touch_shadow', 'wrap_malloc']
  examples += shared_module(name, name + '.c', kwargs: tool_arguments)
endforeach
foreach name : ['list_calls', 'record_on_cue']
  examples += executable(name, 'library' / name + '.c', link_with: libperch,
    include_directories: tool_arguments['include_directories'])
endforeach
