#include "engine_table.h"

#include <string.h>

#include "bwrap.h"
#include "docker.h"
#include "engine.h"
#include "none.h"
#include "podman.h"
#include "wsfs/cleanup.h"

const struct engine *engine_named(const char *name)
{
    static const struct engine *const engines[] = {&engine_podman, &engine_docker, &engine_bwrap,
                                                   &engine_none};
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
        if (strcmp(name, engines[i]->name) == 0)
            return engines[i];
    return NULL;
}
