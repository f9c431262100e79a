sources += files(
  'arguments.c',
  'check.c',
  'mount.c',
  'usage.c',
)
