subdir('image')
subdir('trace')
