/* Changes the workspace from the host, as a run of its journal. Each path is resolved through the
 * jail, and what a change would destroy is saved first, or else the change fails.
 *
 * Functions return 0 or -errno. A PATH is from the root, and its directory must exist. */
#pragma once

#include "wsfs/journal_writer.h"
#include "wsfs/recording.h"

struct lent_directory;

/* Set JOURNAL and DESCRIPTION, and zero the rest. The run begins with the first change. */
struct restorer {
    const struct journal *journal;
    struct run_description description;
    struct error failure; /* why the run could not begin */

    struct recording recording;    /* once there is a writer */
    struct journal_writer *writer; /* or NULL */
    struct lent_directory *lent;   /* those that lacked their owner's permissions, for now */
};

/* A file to be written. It owns CONTENT and XATTRS. */
struct file_image {
    mode_t mode;
    uid_t uid; /* these two are given where that is allowed */
    gid_t gid;
    dev_t device;
    struct timespec times[2]; /* as for utimensat() */
    struct content content;   /* of a regular file, or a symlink's target with a NUL after it */
    struct xattrs xattrs;
};

#define FILE_IMAGE_NONE ((struct file_image){.content = CONTENT_NONE})

/* Makes an image of the file FD, which may be an O_PATH descriptor. */
int file_image_of(int fd, struct file_image *out);
void file_image_free(struct file_image *image);

int restorer_begin(struct restorer *restorer);

/* Gives the directories their modes back, and ends the run, if one has begun. Returns its number,
 * or 0. */
unsigned restorer_end(struct restorer *restorer);

/* Opens PATH under O_PATH. Directories on the way that their owner may not search are made
 * searchable until the end. */
int restore_open(struct restorer *restorer, const char *path);

/* Writes IMAGE, which is no directory, at PATH: whole or not at all. It takes the place of what is
 * there only with REPLACE. Gives the VERSION of the new file. */
int restore_file(struct restorer *restorer, const char *path, const struct file_image *image,
                 bool replace, uint64_t *version);

/* Makes a private directory. Give it its attributes once it is filled. */
int restore_directory(struct restorer *restorer, const char *path);

/* Removes a file, or a directory that is empty. */
int restore_remove(struct restorer *restorer, const char *path);

int restore_move(struct restorer *restorer, const char *from, const char *to, bool replace);
int restore_link(struct restorer *restorer, const char *from, const char *to, bool replace);

/* These change the file at PATH in place, and so under all its names. */
int restore_attributes(struct restorer *restorer, const char *path, const struct file_image *image);
int restore_content(struct restorer *restorer, const char *path, const struct content *content);
int restore_range(struct restorer *restorer, const char *path, uint64_t offset, const void *data,
                  size_t size);
int restore_length(struct restorer *restorer, const char *path, uint64_t size);
