sources += files('admit.c', 'handle.c', 'read.c', 'resolve.c', 'tree.c', 'walk.c')
