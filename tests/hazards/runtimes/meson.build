# Hazard programs for the runtimes that know their own code by its address.
goroutines = custom_target(input: 'goroutines.go', output: 'goroutines',
  command: [find_program('go'), 'build', '-o', '@OUTPUT@', '@INPUT@'],
  env: {'GOCACHE': meson.current_build_dir() / 'go-cache', 'CGO_ENABLED': '0',
    'GOARCH': {'x86_64': 'amd64', 'aarch64': 'arm64'}[test_cpu]})
safepoints = custom_target(input: 'Safepoints.java', output: 'Safepoints.class',
  command: [find_program('javac'), '-d', '@OUTDIR@', '@INPUT@'])

runtime_programs = [goroutines, safepoints]
runtime_commands = {
  'go': [goroutines],
  'jvm': [
    'java', '-XX:+UseG1GC', '-Xmx16m', '-XX:-UsePerfData',
    '-cp', meson.current_build_dir(), 'Safepoints'],
  'v8': ['node', '--expose-gc', files('deoptimizing.js')],
  'luajit': ['luajit', files('side_exits.lua')],
}
