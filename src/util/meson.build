sources += files(
  'error.c',
  'escape.c',
  'path.c',
  'strlist.c',
)
