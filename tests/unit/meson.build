subdir('image')
subdir('module') # uses the support of image
subdir('trace')
subdir('control') # uses the support of trace
subdir('translate') # uses the support of control
subdir('probe')
subdir('generated')
subdir('judge') # uses the support of trace
