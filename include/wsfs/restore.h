/* Changes the workspace from the host, as a run of its journal. Each path is resolved through the
 * jail, and what a change would destroy is saved first, or else the change fails.
 *
 * Functions return 0 or -errno. A PATH is from the root, and its directory must exist. */
#pragma once

#include "wsfs/file_image.h"
#include "wsfs/journal_writer.h"
#include "wsfs/recording.h"

struct widened_directory;

/* Set JOURNAL and DESCRIPTION, and zero the rest. The run begins with the first change. */
struct restorer {
    const struct journal *journal;
    struct run_description description;
    uint64_t name_seed;   /* optional: for temporary names that no run can have taken */
    struct error failure; /* why the run could not begin */

    struct recording recording;        /* once there is a writer */
    struct journal_writer *writer;     /* or NULL */
    struct widened_directory *widened; /* those that lacked their owner's permissions, for now */
};

int restorer_begin(struct restorer *self);

/* Gives the directories their modes back, and ends the run, if one has begun. Returns its number,
 * or 0. */
unsigned restorer_end(struct restorer *self);

/* Has restorer_end() give the directory PATH its MODE back, if that is still widened. */
int restorer_note_widened(struct restorer *self, const char *path, mode_t mode);

/* Opens PATH under O_PATH. Directories on the way that their owner may not search are made
 * searchable until the end. */
int restore_open(struct restorer *self, const char *path);

/* Writes IMAGE, which is no directory, at PATH: whole or not at all. It takes the place of what is
 * there only with REPLACE. Gives the VERSION of the new file. */
int restore_file(struct restorer *self, const char *path, const struct file_image *image,
                 bool replace, uint64_t *version);

/* Makes a private directory. Give it its attributes once it is filled. */
int restore_directory(struct restorer *self, const char *path);

/* Removes a file, or a directory that is empty. */
int restore_remove(struct restorer *self, const char *path);

int restore_move(struct restorer *self, const char *from, const char *to, bool replace);
int restore_link(struct restorer *self, const char *from, const char *to, bool replace);

/* These change the file at PATH in place, and so under all its names. */
int restore_attributes(struct restorer *self, const char *path, const struct file_image *image);
int restore_content(struct restorer *self, const char *path, const struct content *content);
int restore_range(struct restorer *self, const char *path, uint64_t offset, const void *data,
                  size_t size);
int restore_length(struct restorer *self, const char *path, uint64_t size);
