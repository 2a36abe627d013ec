# Programs that run.py takes through all its modes. A C program's assembly half has the same stem.
hazards = [
  'attach_in_wait.c',
  'long_wait.c',
  'real_eintr.c',
  'partial_transfer.c',
  'large_reads.c',
  'blocking_sendfile.c',
  'reset_connection.c',
  'blocked_for_good.c',
  'vfork_parent.c',

  'signals_blocked.c',
  'signal_storm.c',
  'ignored_signal.c',
  'small_alternate_stack.c',
  test_cpu / 'fault_context.c',
  'trapped_system_call.c',

  'thread_churn.c',
  'exit_while_busy.c',
  'many_threads.c',
  'leader_exited.c',
  'forking.c',
  'fork_storm.c',
  'prefork_server.c',
  'exec_from_thread.c',
  'rseq_counters.c',

  test_cpu / 'registers.S',
  test_cpu / 'vector_state.c',
  test_cpu / 'red_zone.S',
  test_cpu / 'guard_page.S',
  'x86_64/uses_gs.c',
  'x86_64/transactions.c',
  'x86_64/forbidden_counter.c',
  'aarch64/exclusive_counters.c',
  'aarch64/signed_pointers.S',
  'aarch64/guarded_pages.c',
  'aarch64/far_code.c',
  'unwinding.cc',
  'backtrace.c',
  'longjmp.c',
  'migrating_fibres.c',
  'cancellation.c',
  'unpaired_calls.S',

  'writable_code.c',
  'patched_code.c',
  'toggled_code.c',
  'private_view_of_code.c',
  'replaced_code.c',
  'plugins_at_one_address.c',
  'moved_text.c',
  'vdso_calls.c',

  'seccomp_container.c',
  'seccomp_kill.c',
  'deny_write_execute.c',
  'closing_descriptors.c',
  'full_descriptor_table.c',
  'address_space_limit.c',
  'locked_memory.c',
]

# Hazards that come from outside the program. Each is a test_NAME.py.
hazard_scenarios = [
  'timed_waits',
  'stopping',
  'trees',
  'untraceable_children',
  'shadow_stack',
  'window_edges',
  'exec',
  'crash',
  'binaries',
  'confinement',
  'refusals',
  'memory',
  'perch_dies',
  'stubs',
  'wakeups',
  'scarcity',
  'scribbling',
  'patching',
]

hazard_includes = [
  test_program['include_directories'], include_directories('support', 'support' / test_cpu)]
hazard_basics = files('support/rounds.c', 'support/system.c', 'support/work.c')
hazard_support = static_library('hazard', hazard_basics,
  'support/filter.c', 'support/self.c', 'support/waits.c',
  kwargs: test_program + {'include_directories': hazard_includes})
hazard_program = {
  'include_directories': hazard_includes, 'link_with': hazard_support, 'dependencies': threads}

hazard_programs = {}
foreach source : hazards
  if fs.parent(source) in ['.', test_cpu]
    assembly = test_cpu / fs.stem(source) + '.S'
    sources = assembly != source and fs.exists(assembly) ? [source, assembly] : [source]
    hazard_programs += {fs.stem(source): executable(fs.stem(source), sources,
      kwargs: plugin_user + hazard_program)}
  endif
endforeach

steady_linkings = test_linkings + {'stripped': test_program + {'link_args': '-s'}}
foreach linking, arguments : steady_linkings
  hazard_programs += {'steady_' + linking: executable('steady_' + linking, 'steady.c',
    kwargs: arguments + hazard_program)}
endforeach
hazard_programs += {
  'steady_musl': custom_target(input: ['steady.c', hazard_basics], output: 'steady_musl',
    command: [musl_command, '-I' + meson.current_source_dir() / 'support']),
  'no_libc': executable('no_libc', test_cpu / 'no_libc.S',
    kwargs: bare_program + {'include_directories': hazard_includes}),
}

scenario_programs = [
  executable('crash', test_cpu / 'crash.S', kwargs: static_program + hazard_program),
  executable('straight_line', test_cpu / 'straight_line.S',
    kwargs: static_program + hazard_program),
  executable('sprawl', test_cpu / 'sprawl.S', kwargs: static_program + hazard_program),
  executable('shadow_stack', test_cpu / 'shadow_stack.c', kwargs: test_program + hazard_program),
  executable('prefork_server_static', 'prefork_server.c', kwargs: static_program + hazard_program),
  shared_module('mock_shadow_stack', 'mocks/shadow_stack.c', kwargs: test_program),
  shared_module('mock_slow_proc', 'mocks/slow_proc.c', kwargs: test_program),
  shared_module('mock_no_ptrace', 'mocks/no_ptrace.c', kwargs: test_program),
]
foreach name : [
  'coin_tosser', 'endless_waits', 'exec_between_windows', 'filtered', 'heavyweight', 'late_exec',
  'locks_at_end', 'locks_between_windows', 'masked_wait', 'scribbler', 'slow_exec',
  'vfork_beside_writer']
  scenario_programs += executable(name, name + '.c', kwargs: test_program + hazard_program)
endforeach

subdir('runtimes')

hazard_test = {
  'suite': 'hazards',
  'timeout': 1200,
  'env': test_environment + {
    'PROGRAMS': ':'.join([test_environment['PROGRAMS'], meson.current_build_dir()]),
    'PYTHONPATH': ':'.join([test_environment['PYTHONPATH'], meson.current_source_dir()]),
    'KILLER': kill_at_step.full_path(),
  },
}
program_test = hazard_test + {'suite': ['hazards', 'programs']}
# Each mode takes it several seconds.
few_modes = {'many_threads': ['--mode=windows', '--mode=full', '--mode=launch', '--mode=patches']}
foreach name, built : hazard_programs
  scenario_programs += built
  test(name, test_python, args: [files('run.py'), built, few_modes.get(name, [])],
    depends: [perch, test_plugins, tally_tool], kwargs: program_test)
endforeach
foreach name, command : runtime_commands
  test(name, test_python, args: [files('run.py'), command], depends: [perch, runtime_programs, tally_tool],
    kwargs: program_test)
endforeach
foreach name : hazard_scenarios
  test(name, test_python, args: ['-m', 'unittest', '-v', 'test_' + name],
    depends: [perch, e2e_programs, scenario_programs, goroutines, kill_at_step], kwargs: hazard_test)
endforeach
