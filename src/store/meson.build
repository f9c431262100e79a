sources += files('identity.c', 'labels.c', 'moved.c', 'store.c')
