/* Reads an open host directory, and can go back within what it last read. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define LISTING_BYTES 16384

struct listing {
    int fd;        /* borrowed */
    size_t batch;  /* how many bytes to read at a time */
    off_t start;   /* the position of the first entry in the buffer */
    size_t filled; /* bytes in the buffer */
    size_t next;   /* where the next entry lies in it */
    _Alignas(struct dirent64) char buffer[LISTING_BYTES];
};

/* Starts on a newly opened FD. BATCH is cut to what the buffer holds. */
void listing_init(struct listing *listing, int fd, size_t batch);

/* Goes to POSITION, which is 0 or an entry's d_off. Returns 0 or -errno. */
int listing_seek(struct listing *listing, off_t position);

/* Whether the next entry is there without another read. */
bool listing_has_more(const struct listing *listing);

/* Returns 1 and the next entry, 0 at the end, or -errno. */
int listing_next(struct listing *listing, const struct dirent64 **entry);

bool is_dot_or_dotdot(const char *name);
