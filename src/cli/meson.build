sources += files(
  'arguments.c',
  'check.c',
  'usage.c',
)
