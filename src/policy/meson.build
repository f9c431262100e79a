sources += files()
sources += files('links.c')
