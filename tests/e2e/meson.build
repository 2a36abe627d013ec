add_languages('cpp', native: false)
test_python = find_program('/usr/bin/python3')
musl_gcc = find_program('musl-gcc')
test_cpu = host_machine.cpu_family()

# The tests depend on how their programs are compiled, so perch's build options do not apply.
test_program = {
  'include_directories': include_directories('programs', 'programs' / test_cpu),
  'override_options': [
    'optimization=2', 'debug=true', 'b_sanitize=none', 'b_coverage=false', 'b_lto=false'],
}
static_program = test_program + {'link_args': '-static'}
bare_program = test_program + {'link_args': ['-static', '-nostdlib']}
plugin_user = test_program + {'build_rpath': meson.current_build_dir()}
test_linkings = {
  'static': static_program,
  'static_pie': test_program + {'link_args': '-static-pie'},
  'pie': test_program + {'link_args': ['-pie', '-Wl,-z,lazy']},
  'no_pie': test_program + {'link_args': ['-no-pie', '-Wl,-z,lazy']},
}
thicket_program = test_program + {'link_args': ['-static', '-Wl,--build-id=0x5eed5eed5eed5eed']}
musl_command = [
  musl_gcc, '-O2', '-D_GNU_SOURCE', '-I' + meson.current_source_dir() / 'programs',
  '@INPUT@', '-o', '@OUTPUT@']

if test_cpu == 'aarch64'
  stepping_sources = files('oracle/aarch64/exclusive.c')
  narrow_object = custom_target(input: 'programs/aarch64/narrow.S', output: 'narrow.o',
    command: [cc.cmd_array(), '-c', '@INPUT@', '-o', '@OUTPUT@'])
  narrow = custom_target(input: narrow_object, output: 'narrow', command: [
    'sh', '-c', '"$0" -O binary "$1" "$2" && chmod +x "$2"', objcopy, '@INPUT@', '@OUTPUT@'])
else
  stepping_sources = []
  narrow = executable('narrow', 'programs/x86_64/narrow.S', c_args: '-m32',
    kwargs: test_program + {'link_args': ['-m32', '-static', '-nostdlib']})
endif

test_plugins = [
  shared_module('doubling', 'programs/plugin.c', c_args: '-DDOUBLING', kwargs: test_program),
  shared_module('squaring', 'programs/plugin.c', kwargs: test_program),
]
fixed_world = shared_module('fixed_world', 'programs/fixed_world.c', kwargs: test_program)
single_step = executable('single_step', 'oracle/oracle.c', 'oracle' / test_cpu / 'cpu.c',
  stepping_sources, include_directories: 'oracle', dependencies: cc.find_library('Zydis'))

# Programs whose whole path is compared with the oracle's, and how each is linked. Most are
# static, because stepping through the dynamic loader takes seconds.
exact_sources = {
  'contexts.c': static_program,
  'dispatch.c': static_program,
  'exceptions.cc': test_program + {'link_args': ['-static-libstdc++', '-static-libgcc']},
  'small_jit.c': static_program + {'include_directories': [
    test_program['include_directories'], tool_arguments['include_directories']]},
  'plugins.c': plugin_user,
  'recursion.c': static_program,
  'returns.S': static_program,
  'screened_jit.c': static_program + {
    'c_args': ['-fno-omit-frame-pointer', '-mno-omit-leaf-frame-pointer']},
  'signals.c': static_program,
  'vdso.c': static_program,
  test_cpu / 'busy_registers.S': static_program,
  test_cpu / 'conditionals.S': static_program,
  test_cpu / 'counted_branches.S': static_program,
  test_cpu / 'faults.c': static_program,
  test_cpu / 'indirect_branches.S': static_program,
  test_cpu / 'long_loops.S': static_program,
  'x86_64/prefixes.S': static_program,
  'aarch64/authenticated.S': static_program,
  'aarch64/exclusives.S': static_program,
  'aarch64/literals.S': static_program,
  'aarch64/no_padding.S': bare_program,
  'aarch64/short_reach.S': static_program,
}

fs = import('fs')
exact_programs = {}
foreach source, linking : exact_sources
  if fs.parent(source) in ['.', test_cpu]
    exact_programs += {fs.stem(source): executable(fs.stem(source), 'programs' / source,
      kwargs: linking)}
  endif
endforeach
foreach linking, arguments : test_linkings
  exact_programs += {'libc_calls_' + linking: executable('libc_calls_' + linking,
    'programs/libc_calls.c', kwargs: arguments)}
endforeach
exact_programs += {
  'libc_calls_musl': custom_target(input: 'programs/libc_calls.c', output: 'libc_calls_musl',
    command: musl_command),
  'known_path': executable('known_path', 'programs' / test_cpu / 'known_path.S',
    kwargs: bare_program),
}

tally_tool = shared_module('tally_tool', 'programs/tally_tool.c', kwargs: tool_arguments)
execs = executable('execs', 'programs/execs.c', kwargs: static_program)
e2e_programs = [
  single_step, test_plugins, fixed_world, execs, narrow,
  executable('threads', 'programs/threads.c', kwargs: static_program),
  executable('thicket', 'programs/thicket.c', kwargs: thicket_program),
  executable('thicket_twin', 'programs/thicket.c', c_args: '-DTWIN', kwargs: thicket_program),
  executable('siblings', 'programs/siblings.c', kwargs: plugin_user),
  executable('workers', 'programs/workers.c', '../hazards/support/filter.c',
    kwargs: plugin_user + {
      'link_args': '-no-pie',
      'include_directories': [
        test_program['include_directories'], include_directories('../hazards/support')]}),
  executable('phases', 'programs/phases.c', kwargs: static_program),
  executable('probed', 'programs/probed.c', kwargs: test_program),
  executable('oddities', 'programs/oddities.c', 'programs' / test_cpu / 'tight.S',
    kwargs: test_program),
  tally_tool,
  executable('spin', 'programs/spin.c', kwargs: test_program),
  executable('tower', 'programs/tower.c', c_args: '-fomit-frame-pointer', kwargs: test_program),
  executable('moody', 'programs/moody.c',
    c_args: ['-fno-omit-frame-pointer', '-fno-optimize-sibling-calls'], kwargs: test_program),
  executable('forecast', 'programs/forecast.c', dependencies: judge),
  executable('fickle', 'programs/fickle.c', 'programs' / test_cpu / 'redirected.S',
    dependencies: threads, kwargs: test_program),
  executable('chase', '../../bench/workloads/chase.c', kwargs: test_program),
  executable('shop', 'programs/shop.c', kwargs: test_program),
  executable('idle', 'programs/idle.c', kwargs: static_program),
  executable('family', 'programs/family.c', kwargs: static_program),
  executable('many_checks', 'programs' / test_cpu / 'many_checks.S', kwargs: bare_program),
  executable('lowers_limit', 'programs/lowers_limit.c', kwargs: test_program),
  executable('sanitized', 'programs/sanitized.c',
    kwargs: test_program + {'override_options': ['b_sanitize=thread', 'b_coverage=false']}),
  executable('biased', 'programs/biased.cc', link_args: '-Wl,--emit-relocs', kwargs: test_program),
]
exact_commands = {
  'execs': [execs.full_path(), execs.full_path(), exact_programs['libc_calls_pie'].full_path()],
  'sqlite3': [
    execs.full_path(), 'LD_PRELOAD=' + fixed_world.full_path(), '/usr/bin/sqlite3', ':memory:',
    '''create table t(n, r);
       insert into t values (3, random()), (1, random()), (2, random());
       select n, r, date('now') from t order by n;'''],
}
foreach name, built : exact_programs
  e2e_programs += built
  exact_commands += {name: (name == 'short_reach' ? ['--roomy'] : []) + [built.full_path()]}
endforeach

test_environment = {
  'PERCH': perch.full_path(),
  'PROGRAMS': meson.current_build_dir(),
  'PYTHONPATH': ':'.join([meson.current_source_dir(), meson.project_source_root()]),
  'PYTHONDONTWRITEBYTECODE': '1',
}
e2e_test = {
  'suite': 'e2e',
  'depends': [perch, libperch, e2e_programs],
  'timeout': 1200,
  'env': test_environment,
}
foreach name, command : exact_commands
  test('exact_' + name, test_python, args: [files('exact_path.py'), command], kwargs: e2e_test)
endforeach
foreach name : [
  'oracle', 'threads', 'bursts', 'launch', 'attach', 'children', 'several_pids', 'errors', 'help',
  'reading', 'bolt', 'run', 'budget', 'eviction', 'hot_lists', 'sharing', 'edges',
  'forked_workers', 'formats', 'stacks', 'timestamps', 'names', 'views', 'page', 'agent', 'fleet',
  'packaging', 'triggers', 'probe', 'bpftrace', 'arima', 'jit', 'optimize']
  test(name, test_python, args: ['-m', 'unittest', '-v', 'test_' + name], kwargs: e2e_test)
endforeach

# Another test's load would be a fault of its own.
test('adapt', test_python, args: ['-m', 'unittest', '-v', 'test_adapt'], is_parallel: false,
  kwargs: e2e_test)

test('mariadb', test_python,
  args: [
    '-B', files('mariadb.py'), '--perch', perch, '--tool', tally_tool,
    '--windows', '400', '--attachments', '12', '--flickers', '3000'],
  env: {'PYTHONPATH': meson.project_source_root()}, suite: 'e2e', timeout: 1200, is_parallel: false)

subdir('recovery')
subdir('tools')
subdir('shadow')
