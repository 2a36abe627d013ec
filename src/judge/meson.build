judge_dependencies = [trace, cc.find_library('m')]
judge = declare_dependency(
  link_with: static_library('judge',
    'arima.c', 'baseline.c', 'blame.c', 'digest.c', 'finding.c', 'journal.c', 'journal_read.c',
    'journal_write.c', 'judge.c', 'series.c', 'stress.c', 'threshold.c',
    dependencies: judge_dependencies),
  dependencies: judge_dependencies)
