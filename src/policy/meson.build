sources += files(
  'layers.c',
  'links.c',
  'rules.c',
  'settings.c',
  'values.c',
  'workspace.c',
  'yaml.c',
)
