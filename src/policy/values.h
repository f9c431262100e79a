/* Checks the text of one setting's value. */
#pragma once

#include "wsfs/settings.h"

/* Stores TEXT's normal form in *OUT, which the caller frees. The error names no origin. */
int value_normalise(const struct setting *setting, const char *text, char **out,
                    struct error *error);

/* The place of WORD among the "a|b|c" of CHOICES, or -1. */
int value_choice(const char *choices, const char *word);

/* Adds a value whose normal form is TEXT to the current layer. */
int settings_record(struct settings *settings, enum setting_id id, const char *text,
                    const char *written, const char *origin, struct error *error);
