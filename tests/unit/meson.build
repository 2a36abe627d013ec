subdir('image')
subdir('trace')
subdir('control') # uses the support of trace
