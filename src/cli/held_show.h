/* Prints held changes for "wsfs held", and for its verbs. */
#pragma once

#include <jansson.h>

#include "wsfs/held_store.h"

/* Appends the description of each of CHANGES to the array LIST. */
int held_describe_all(const struct held_store *held, const struct held_changes *changes,
                      json_t *list, struct error *error);

/* Both print such a LIST. The second adds the new content as a diff. */
int held_print_json(json_t *list, struct error *error);
int held_print_text(const struct held_store *held, const struct held_changes *changes,
                    const json_t *list, struct error *error);

/* Prints CHANGES, and remembers in which version each was shown. */
int held_show(const struct held_store *held, const struct held_changes *changes, bool as_json,
              struct error *error);
