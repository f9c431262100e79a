/* bubblewrap, with the host's system directories for an image. */
#pragma once

#include "engine.h"

extern const struct engine engine_bwrap;
