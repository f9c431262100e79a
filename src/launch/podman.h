/* Podman, rootless or as root. */
#pragma once

#include "engine.h"

extern const struct engine engine_podman;
