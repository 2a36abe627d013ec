# Hazard programs for the runtimes that know their own code by its address.
goroutines = custom_target(input: 'goroutines.go', output: 'goroutines',
  command: [find_program('go'), 'build', '-o', '@OUTPUT@', '@INPUT@'],
  env: {'GOCACHE': meson.current_build_dir() / 'go-cache', 'CGO_ENABLED': '0'})
safepoints = custom_target(input: 'Safepoints.java', output: 'Safepoints.class',
  command: [find_program('javac'), '-d', '@OUTDIR@', '@INPUT@'])

runtime_programs = [goroutines, safepoints]
runtime_commands = {
  'go': [goroutines],
  'jvm': [
    find_program('java').full_path(), '-XX:+UseG1GC', '-Xmx16m', '-XX:-UsePerfData',
    '-cp', meson.current_build_dir(), 'Safepoints'],
  'v8': [find_program('node').full_path(), '--expose-gc', files('deoptimizing.js')],
  'luajit': [find_program('luajit').full_path(), files('side_exits.lua')],
}
