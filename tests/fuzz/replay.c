/* Stands in for libFuzzer: runs a target on each file in a directory, and on seeded mutations. */
#include <glob.h>
#include <stdbool.h>

#include "fuzz.h"

#define MAX_INPUT 65536
#define MUTATIONS 200

/* The copy has the input's exact size, so that a sanitizer sees a read past its end. */
static void run(const uint8_t *data, size_t size)
{
    AUTO_FREE uint8_t *exact = malloc(size > 0 ? size : 1);
    REQUIRE(exact);
    LLVMFuzzerTestOneInput(memcpy(exact, data, size), size);
}

static void run_mutation(const uint8_t *seed, size_t size, unsigned *state)
{
    static uint8_t data[MAX_INPUT];
    memcpy(data, seed, size);
    for (int edits = 1 + rand_r(state) % 4; edits > 0 && size > 0; edits--) {
        size_t at = (size_t)rand_r(state) % size;
        int kind = rand_r(state) % 8;
        if (kind == 0)
            size = at;
        else if (kind == 1)
            memmove(data + at, data + at + 1, --size - at);
        else
            data[at] = kind < 5 ? data[(size_t)rand_r(state) % size] : (uint8_t)rand_r(state);
    }
    run(data, size);
}

int main(int argc, char **argv)
{
    AUTO_FREE char *pattern = NULL;
    glob_t files;
    REQUIRE(argc == 2 && asprintf(&pattern, "%s/*", argv[1]) > 0);
    REQUIRE(glob(pattern, 0, NULL, &files) == 0);

    const char *seed = getenv("WSFS_TEST_SEED");
    unsigned state = seed ? (unsigned)strtoul(seed, NULL, 10) : 1;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        static uint8_t data[MAX_INPUT];
        FILE *file = fopen(files.gl_pathv[i], "rbe");
        REQUIRE(file);
        size_t size = fread(data, 1, sizeof data, file);
        REQUIRE(fclose(file) == 0);

        run(data, size);
        for (int round = 0; round < MUTATIONS; round++)
            run_mutation(data, size, &state);
    }
    globfree(&files);
    return 0;
}
