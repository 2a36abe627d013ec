# For the tests. Users build these with pkg-config, as docs/tools.md shows.
examples = []
foreach name : [
  'annotate_luajit', 'confine', 'count_blocks', 'edit_instructions', 'hit_once', 'replace_function', 'sample_calls',
  'switch_probes', 'touch_shadow', 'wrap_malloc']
  examples += shared_module(name, name + '.c', kwargs: tool_arguments)
endforeach
examples += executable('annotated_jit', 'annotated_jit.c',
  include_directories: tool_arguments['include_directories'],
  override_options: ['optimization=2', 'b_sanitize=none', 'b_coverage=false'])
foreach name : ['list_calls', 'record_on_cue']
  examples += executable(name, 'library' / name + '.c', link_with: libperch,
    include_directories: tool_arguments['include_directories'])
endforeach
