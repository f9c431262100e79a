/* Turns the settings into rules, without looking at any workspace. */
#pragma once

#include "automaton.h"
#include "wsfs/settings.h"

/* Adds the rules and the presets that SETTINGS name. */
int rules_compile(struct rules *rules, const struct settings *settings, struct error *error);
