sources += files('store.c')
