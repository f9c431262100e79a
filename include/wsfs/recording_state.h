/* A run that goes on, as the holder of the store knows it. */
#pragma once

#include "wsfs/journal_runs.h"

#define JOURNAL_NO_LIMIT UINT64_MAX

struct recording {
    struct journal_run run;
    uint64_t limit;
    uint64_t own;       /* bytes that the run has been given */
    uint64_t ended;     /* that the runs take which could make room */
    uint64_t unshared;  /* that those would take if they shared nothing */
    uint64_t others;    /* that the rest take */
    uint64_t available; /* what the disk can spare for the journal */
    int64_t measured_at;
    int64_t seal_links_at; /* or 0 */
    bool is_exact;         /* ENDED counts each shared file once; otherwise it is UNSHARED */
    bool has_synced;       /* ever */
    bool has_new_copies;   /* in files of their own, since the last sync */
};

#define RECORDING_NONE ((struct recording){.run = RUN_NONE})
