sources += files('admit.c', 'handle.c', 'resolve.c', 'walk.c', )
