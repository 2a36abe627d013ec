cli_sources = files('main.c')
cli_dependencies = [base]
