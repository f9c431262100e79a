/* No engine: the command runs on the host, with the mount as its working directory. */
#pragma once

#include "engine.h"

extern const struct engine engine_none;
