sources += files(
  'account.c',
  'error.c',
  'escape.c',
  'hashtable.c',
  'path.c',
  'strlist.c',
)
