sources += files('accept.c', 'area.c', 'files.c', 'held_store.c', 'shown.c')
