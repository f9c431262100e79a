sources += files('admit.c', 'handle.c', 'read.c', 'resolve.c', 'walk.c', )
