sources += files(
  'arguments.c',
  'check.c',
  'doctor.c',
  'mount.c',
  'run.c',
  'status.c',
  'unmount.c',
  'usage.c',
)
