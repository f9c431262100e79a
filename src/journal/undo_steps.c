#include "undo_steps.h"

#include <fcntl.h>
#include <stdio.h>

int plan_look(const struct plan *plan, const char *path, struct present *out)
{
    const struct jail *workspace = &plan->restorer->journal->workspace;
    return present_describe(out,
                            plan->request->dry_run ? jail_open(workspace, path, O_PATH)
                                                   : restore_open(plan->restorer, path),
                            path);
}

char *plan_parked_path(const struct plan *plan, const struct reused_file *file)
{
    char *path = NULL;
    return asprintf(&path, "%s/%u", plan->parking, file->number) < 0 ? NULL : path;
}

size_t plan_find_step(const struct plan *plan, const char *path, size_t length)
{
    size_t at = change_list_find(plan->request->changes, path, length);
    return at < plan->count ? at : NO_STEP;
}

size_t plan_group_of(const struct plan *plan, size_t step)
{
    while (plan->steps[step].group != step)
        step = plan->steps[step].group = plan->steps[plan->steps[step].group].group;
    return step;
}

bool step_follows_refs(const struct step *step)
{
    enum git_role role = path_git_role(step->change);
    return step->repository != NO_STEP && (role == GIT_ROLE_STATE || role == GIT_ROLE_REF);
}
