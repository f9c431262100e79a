#include "survey_blobs.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "survey_paths.h"
#include "wsfs/cleanup.h"
#include "wsfs/path.h"

/* The index is writable inside, so it may name any blob. It must gain nothing by that. */
static int shows_objects(struct survey *survey, const char *objects)
{
    const struct workspace *git = survey->workspace->shared_git;
    const char *in_git = git ? path_below(objects, git->path) : NULL;
    bool is_inside = survey_inside(survey, objects);
    bool is_shared = in_git && strcmp(in_git, "objects") == 0;
    char alternates[PATH_MAX];
    if ((!is_inside && !is_shared) || !survey_join(alternates, objects, "info/alternates"))
        return 0;
    AUTO_CLOSE int borrowed = survey_open(survey, alternates, O_PATH);
    if (!is_inside)
        return borrowed == -ENOENT;
    const struct rule_state *state = NULL;
    int r = survey_state(survey, objects, true, &state);
    return r < 0 ? r : borrowed == -ENOENT && !survey_hides_contents(state);
}

/* An index can spell a path in ways that no lookup does. */
static bool is_plain(const char *path)
{
    char padded[PATH_MAX + 2];
    (void)snprintf(padded, sizeof padded, "/%s/", path);
    return !strstr(padded, "//") && !strstr(padded, "/./") && !strstr(padded, "/../");
}

/* Returns how much of PATH names what is hidden highest up, or 0 if it cannot be held. */
static int hidden_length(struct survey *survey, const char *path)
{
    const struct rule_state *state = NULL;
    int r = survey_state(survey, path, false, &state);
    const struct rule_state *own = r < 0 ? NULL : rules_when_held(state);
    if (!own || survey_hides_contents(own) || state->verdicts.concealed)
        return r;

    const char *inside = survey_inside(survey, path);
    for (const char *slash = inside; (slash = strchr(slash + 1, '/'));) {
        char dir[PATH_MAX];
        (void)snprintf(dir, sizeof dir, "%.*s", (int)(slash - path), path);
        r = survey_state(survey, dir, true, &state);
        if (r < 0 || survey_hides_contents(state))
            return r < 0 ? r : (int)(slash - inside);
    }
    return (int)strlen(inside);
}

int survey_note_blob(struct survey *survey, const char *path, const struct indexed_file *file)
{
    char objects[PATH_MAX];
    if (!is_plain(file->entry->path) || !survey_join(objects, file->common, "objects"))
        return 0;
    int r = shows_objects(survey, objects);
    int length = r <= 0 ? r : hidden_length(survey, path);
    if (length <= 0)
        return length;

    /* Where the host has no such file, git inside finds none either. */
    AUTO_CLOSE int fd = survey_open(survey, path, O_PATH);
    if (fd < 0)
        return is_shortage(fd) ? survey_no_memory(survey) : 1;

    struct hidden_blob *blob = calloc(1, sizeof *blob);
    if (!blob)
        return survey_no_memory(survey);
    *blob = (struct hidden_blob){
        .next = survey->workspace->hidden_blobs,
        .path = strdup(survey_inside(survey, path)),
        .hidden_length = (size_t)length,
        .objects = strdup(survey_shown(survey, objects)),
        .mode = file->entry->mode,
    };
    survey->workspace->hidden_blobs = blob;
    for (size_t i = 0; i < file->hash_size; i++)
        (void)snprintf(blob->id + 2 * i, 3, "%02x", file->entry->id[i]);
    return blob->path && blob->objects ? 1 : survey_no_memory(survey);
}
