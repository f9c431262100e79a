/* What is in the container before anything is mounted there. Nothing from an image is executed. */
#pragma once

#include <jansson.h>

#include "wsfs/image_data.h"

struct launch;

struct image {
    struct image_config config;
    json_t *cache; /* what was read from its files, in this run or an earlier one */
    bool cache_changed;
    bool is_open; /* the engine has something to release */
    int root;     /* for the engine */
};

/* How an engine shows the files of the image. No link is followed out of it. */
struct image_reader {
    int (*open)(struct launch *launch, struct error *error);
    /* Returns an enum file_kind, without following a link at the end of PATH. */
    int (*kind)(struct launch *launch, const char *path, struct error *error);
    /* Reads a regular file into a new string, which is "" if there is none. */
    int (*read)(struct launch *launch, const char *path, char **text, struct error *error);
    void (*close)(struct launch *launch);
};

/* Asks the engine for the image's configuration, pulling it first if need be. */
int image_inspect(struct launch *launch, struct error *error);

/* The ids of the image's USER. */
int image_user(struct launch *launch, uid_t *uid, gid_t *gid, struct error *error);

/* Returns the enum file_kind of PATH. */
int image_kind(struct launch *launch, const char *path, struct error *error);

/* Ends the reading, and saves the cache. */
void image_release(struct launch *launch);
void image_free(struct image *image);
