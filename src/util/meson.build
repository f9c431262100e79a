sources += files(
  'account.c',
  'error.c',
  'escape.c',
  'path.c',
  'strlist.c',
)
