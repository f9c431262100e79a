sources += files('accept.c', 'accept_plan.c', 'area.c', 'files.c', 'held_changes.c', 'held_store.c', 'held_summary.c', 'settle.c', 'shown.c')
