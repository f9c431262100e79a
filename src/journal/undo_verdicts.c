#include "undo_verdicts.h"

#include <string.h>

#include "undo_groups.h"
#include "undo_resume.h"
#include "wsfs/cleanup.h"
#include "wsfs/jail_tree.h"

bool plan_may_reuse(const struct plan *plan, const struct present *present,
                    const struct change_record *record)
{
    if (!is_same_type(present->state.mode, record->before.mode) ||
        !(present_has_version(present, &plan->versions, record->left_version) ||
          present_has_version(present, &plan->versions, record->before.version)))
        return false;
    if (plan->request->force)
        return true;
    const struct file_state left = {.mode = record->left_mode,
                                    .xattr_hash = record->left_xattr_hash};
    return !(record->flags & PATH_FILE_EDITED) &&
           (present_has_attributes(present, &left) ||
            present_has_attributes(present, &record->before) ||
            plan_is_left_by_interrupted(plan, present));
}

/* A name that the file keeps is the better one to remember. */
static void note_location(struct step *step, struct reused_file *file)
{
    if (!file || (file->path && file != step->wanted))
        return;
    file->path = step->change->path;
    file->path_step = step;
    step->holds_wanted = file == step->wanted;
}

static enum undo_verdict judge_unchanged(const struct plan *plan, struct step *step,
                                         const struct present *present)
{
    const struct change_record *record = &step->change->record;
    bool is_as_left = !(record->flags & PATH_EDITED) &&
                      present_is(present, &plan->versions, plan->request->run, &record->after);
    if (record->flags & PATH_TIED_TO_INDEX)
        return is_as_left || plan->request->force ? UNDO_NOTHING : UNDO_EDITED;
    if (step->wanted == step->leaving && (is_as_left || plan_may_reuse(plan, present, record)))
        note_location(step, step->wanted);
    bool is_touched = is_as_left && path_is_touched(step->change) &&
                      present_has_version(present, &plan->versions, record->after.version) &&
                      present->state.mtime != record->before.mtime;
    step->is_back = is_as_left && !is_touched;
    return is_touched ? UNDO_RESTORE : UNDO_NOTHING;
}

static enum undo_verdict judge(const struct plan *plan, struct step *step,
                               const struct present *present)
{
    const struct change_record *record = &step->change->record;
    const struct journal_run *run = plan->request->run;
    const struct versions *versions = &plan->versions;
    if (!path_is_changed(step->change))
        return judge_unchanged(plan, step, present);
    if (plan_keeps_object(plan, step))
        return UNDO_NOTHING;
    if (record->before.saved == SAVE_FAILED) {
        step->failure = file_state_failure(&record->before);
        return UNDO_UNSAVED;
    }

    bool is_located_here =
        step->wanted && step->wanted != step->leaving && plan_may_reuse(plan, present, record);
    bool is_as_left = !is_located_here && present_is(present, versions, run, &record->after);
    bool is_edited = (record->flags & PATH_EDITED) && !plan->request->force;
    if (is_as_left && is_edited)
        return record->theirs.mode != 0 && !step->leaving ? UNDO_THEIRS : UNDO_EDITED;

    bool is_before = !is_as_left && present_is(present, versions, run, &record->before);
    bool is_half_done = !is_as_left && !is_before && plan_is_left_by_interrupted(plan, present);
    if (is_half_done && is_edited)
        return record->theirs.mode == 0 || step->leaving ? UNDO_EDITED : UNDO_THEIRS;
    if (is_located_here || (is_before && step->wanted))
        note_location(step, step->wanted);
    else if (step->leaving &&
             (is_as_left || plan_may_reuse(plan, present, step->leaving->record) ||
              (plan->request->force && !is_before && !is_half_done &&
               is_same_type(present->state.mode, record->after.mode))) &&
             (is_as_left || is_half_done || plan->request->force))
        note_location(step, step->leaving);

    /* It may have lost its other names, or be waiting for its times. */
    if (is_before && !(S_ISDIR(record->before.mode) && plan->interrupted_count > 0)) {
        step->is_back = true;
        if (is_edited && record->theirs.mode != 0 && record->before.mode == 0 && !step->leaving)
            return UNDO_THEIRS;
        return UNDO_NOTHING;
    }
    return is_as_left || is_before || is_half_done || plan->request->force ? UNDO_RESTORE
                                                                           : UNDO_EDITED;
}

static int count_name(int dir, const char *name, void *context)
{
    (void)dir;
    (void)name;
    ++*(uint32_t *)context;
    return 0;
}

static bool is_directory(const struct plan *plan, const char *path, size_t length)
{
    AUTO_FREE char *dir = strndup(path, length);
    AUTO(present_close) struct present present = {.fd = -1};
    return !dir || plan_look(plan, dir, &present) < 0 || S_ISDIR(present.state.mode);
}

int plan_judge_step(struct plan *plan, struct step *step)
{
    const char *path = step->change->path;
    AUTO(present_close) struct present present = {.fd = -1};
    bool is_absent = step->parent != NO_STEP && plan->steps[step->parent].is_absent;
    int r = is_absent ? present_describe(&present, -ENOENT, path) : plan_look(plan, path, &present);
    if (is_shortage(r) || plan->restorer->failure.code != 0)
        return r;
    if (r < 0) {
        /* A real undo would first give the directory its permissions back. */
        bool would_widen = r == -EACCES && plan->request->dry_run;
        step->failure = would_widen ? 0 : -r;
        step->verdict = !path_is_changed(step->change) || !step->is_selected ? UNDO_NOTHING
                        : would_widen                                        ? UNDO_RESTORE
                                                                             : UNDO_FAILED;
        note_location(step, would_widen ? step->leaving : NULL);
        return 0;
    }

    step->is_absent = present.state.mode == 0;
    step->is_blocked = present.fd == -ENOTDIR || present.fd == -ELOOP;
    step->present_mode = present.state.mode;
    step->present_version = present.state.version;
    step->verdict = judge(plan, step, &present);
    if (!step->is_selected)
        step->verdict = UNDO_NOTHING;
    if (!step_is_taken(step))
        return 0;

    if (S_ISDIR(step->present_mode) && !S_ISDIR(step_target(step)->mode)) {
        AUTO(mode_restore) struct widened_mode widened = {-1, 0};
        if (!plan->request->dry_run)
            widened = mode_widen(present.fd, step->present_mode, S_IRUSR);
        (void)jail_list(present.fd, count_name, &step->others);
    }
    const char *slash = strrchr(path, '/');
    step->lacks_parent = step->present_mode == 0 && step->parent == NO_STEP && slash &&
                         !is_directory(plan, path, (size_t)(slash - path));
    return 0;
}

/* Where only a part is saved, even --force cannot put that into a file that has changed since: the
 * result would be neither version. Returns 0 or an errno. */
static int check_partial(const struct plan *plan, const struct step *step)
{
    const struct change_record *record = &step->change->record;
    const struct file_state *before = &record->before;
    if (before->saved != SAVED_RANGES && record->left_size <= before->size)
        return 0;
    AUTO(present_close) struct present present = {.fd = -1};
    if (plan_look(plan, step->wanted->path, &present) < 0 || (record->flags & PATH_FILE_EDITED) ||
        !(present_has_version(&present, &plan->versions, record->left_version) ||
          present_has_version(&present, &plan->versions, before->version)))
        return ENODATA;
    return -run_read_ranges(plan->request->run, before, NULL, NULL);
}

/* A repository must not be found half restorable when half is done. */
void plan_check_sources(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct step *step = &plan->steps[i];
        const struct file_state *target = step_target(step);
        if (!step_is_taken(step) || !path_is_changed(step->change))
            continue;
        bool is_located = step->verdict == UNDO_RESTORE && step->wanted && step->wanted->path;
        if ((S_ISREG(target->mode) || S_ISLNK(target->mode)) && !is_located &&
            !file_state_has_content(target)) {
            step->verdict = UNDO_EDITED;
        } else if (S_ISREG(target->mode) && !file_state_has_content(target)) {
            step->failure = check_partial(plan, step);
            if (step->failure != 0)
                step->verdict = step->failure == ENODATA ? UNDO_EDITED : UNDO_FAILED;
        } else if (path_git_role(step->change) == GIT_ROLE_REF && file_state_has_content(target)) {
            AUTO(content_close) struct content content = CONTENT_NONE;
            step->failure = -run_open_content(plan->request->run, target, &content);
            if (step->failure != 0)
                step->verdict = UNDO_FAILED;
        }
    }
}
