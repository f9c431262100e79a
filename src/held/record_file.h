/* The file in which a struct held_record lies.
 *
 * A record whose digests are both unset says nothing but that its path is held. It is blank: an
 * empty file of a mode of its own, so that no other becomes one by losing its content. */
#pragma once

#include "area_steps.h"

#define BLANK_RECORD_MODE S_IRUSR

enum record_form {
    RECORD_IS_BLANK,
    RECORD_IS_FILLED,
    RECORD_IS_DAMAGED,
};

/* As far as the file's type, mode and size tell. */
enum record_form record_form_of(const struct stat *st);

/* EBADMSG if it is damaged. */
int record_file_read(const struct held_area *area, const char *path, struct held_record *out);

/* Puts RECORD in the place of whatever record NAME is. */
int record_file_write(const struct held_area *area, struct area_name name,
                      const struct held_record *record);
