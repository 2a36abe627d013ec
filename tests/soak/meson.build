kill_at_step = shared_module('kill_at_step', 'kill_at_step.c', name_prefix: '',
  override_options: ['b_sanitize=none', 'b_coverage=false'])

# The short form of `make soak`.
foreach server : ['mariadb', 'postgresql', 'redis', 'nginx', 'jvm', 'node', 'go']
  test('soak_' + server, test_python,
    args: [
      '-B', '-m', 'soak', '--perch', perch, '--killer', kill_at_step, '--seed', '1',
      '--windows', '120', '--attachments', '12', '--kills', '6', '--runtime-kills', '3',
      '--stride', '200', '--memchecks', '1', '--optimizations', '2', server],
    env: {'PYTHONPATH': meson.project_source_root()}, suite: 'soak', timeout: 1200)
endforeach
