/* The parts of a store that `wsfs run` binds into a container. */
#pragma once

#define SCRATCH_PART "scratch"
#define HOME_PART "home"
