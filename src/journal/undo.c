/* Carries out a plan. Each pass leaves a state from which a new plan can continue. */
#include "wsfs/undo.h"

#include <string.h>

#include "undo_plan.h"
#include "undo_skips.h"
#include "wsfs/cleanup.h"
#include "wsfs/clock.h"

struct undo {
    struct plan plan;
    struct restorer restorer;
    struct alias_output aliases;
    size_t done;
    size_t total;
};

static void advance(struct undo *self)
{
    const struct undo_request *request = self->plan.request;
    if (request->progress)
        request->progress(request->context, ++self->done, self->total);
}

static void note_result(struct step *step, int result)
{
    if (result >= 0)
        return;
    /* The undo itself has put a file where the directory would go. */
    bool is_blocked = step->lacks_parent && (result == -ENOTDIR || result == -ELOOP);
    step->verdict = is_blocked ? UNDO_DEPENDS : UNDO_FAILED;
    step->failure = is_blocked ? 0 : -result;
}

static struct timespec from_nanoseconds(int64_t time)
{
    struct timespec result = to_timespec(time);
    if (result.tv_nsec < 0) {
        result.tv_sec--;
        result.tv_nsec += SECOND;
    }
    return result;
}

/* Content that is rolled back gets the present time, so that make builds it again. */
static int load_image(const struct undo *self, const struct step *step, struct file_image *out)
{
    const struct file_state *state = step_target(step);
    const struct change_record *record = &step->change->record;
    bool is_rolled_back = S_ISDIR(state->mode)
                              ? S_ISDIR(record->after.mode)
                              : record->after.mode != 0 && !S_ISDIR(record->after.mode) &&
                                    !(record->flags & PATH_SAME_CONTENT);
    *out = (struct file_image){state->mode,
                               state->uid,
                               state->gid,
                               (dev_t)state->device,
                               {from_nanoseconds(state->atime), from_nanoseconds(state->mtime)},
                               CONTENT_NONE,
                               {0}};
    if (is_rolled_back)
        out->times[1].tv_nsec = S_ISDIR(state->mode) ? UTIME_OMIT : UTIME_NOW;
    const struct journal_run *run = self->plan.request->run;
    int r = run_read_xattrs(run, state, &out->xattrs);
    return r < 0 || !file_state_has_content(state) ? r
                                                   : run_open_content(run, state, &out->content);
}

/* Content that is not saved cannot be checked, and a later run may have changed it and kept its
 * size and time. Such a file keeps the privilege that it has, and gets none back. */
static void limit_privilege(struct file_image *image, const struct step *step, mode_t present)
{
    if (!S_ISREG(image->mode) || file_state_has_content(step_target(step)))
        return;
    image->mode &= present | ~(mode_t)(S_ISUID | S_ISGID);
    xattrs_drop_capabilities(&image->xattrs);
}

static bool is_in_the_way(const struct reused_file *file)
{
    return file->path && !file->is_parked && file->path_step && step_is_taken(file->path_step) &&
           !file->path_step->holds_wanted;
}

/* Moves a reused file off a name that is about to be removed or replaced. */
static int park(struct undo *self, struct reused_file *file)
{
    AUTO_FREE char *path = plan_parked_path(&self->plan, file);
    int r = path ? restore_move(&self->restorer, file->path, path, false) : -ENOMEM;
    if (r == -ENOENT && restore_directory(&self->restorer, self->plan.parking) == 0)
        r = restore_move(&self->restorer, file->path, path, false);
    if (r < 0)
        return r;
    /* Its directory has counted it among what is to go. */
    if (file->path_step->parent != NO_STEP && self->plan.steps[file->path_step->parent].others > 0)
        self->plan.steps[file->path_step->parent].others--;
    file->path_step->present_mode = 0;
    file->path = file->owned_path = take_pointer(&path);
    file->is_parked = true;
    return 0;
}

static void park_all(struct undo *self)
{
    bool has_failed = false;
    for (size_t i = 0; i < self->plan.count; i++) {
        struct step *step = &self->plan.steps[i];
        if (step->verdict != UNDO_RESTORE || !step->wanted || !is_in_the_way(step->wanted))
            continue;
        int r = park(self, step->wanted);
        note_result(step->wanted->path_step, r);
        has_failed |= r < 0;
    }
    if (has_failed)
        plan_propagate(&self->plan);
}

static void remove_all(struct undo *self)
{
    for (size_t i = self->plan.count; i-- > 0;) {
        struct step *step = &self->plan.steps[i];
        uint32_t mode = step_target(step)->mode;
        if (!step_is_taken(step))
            continue;
        if (step->present_mode != 0 &&
            (mode == 0 || S_ISDIR(mode) != S_ISDIR(step->present_mode))) {
            int r = restore_remove(&self->restorer, step->change->path);
            note_result(step, r == -ENOENT ? 0 : r);
            step->present_mode = 0;
        }
        if (mode == 0)
            advance(self);
    }
}

struct ranged_file {
    struct restorer *restorer;
    const char *path;
};

static int put_range(uint64_t offset, const void *data, size_t size, void *context)
{
    const struct ranged_file *file = context;
    return restore_range(file->restorer, file->path, offset, data, size);
}

/* Gives the reused file at STEP's path its content and attributes back. */
static int repair(struct undo *self, const struct step *step, struct file_image *image)
{
    const struct change_record *record = &step->change->record;
    const char *path = step->change->path;
    AUTO(present_close) struct present present = {.fd = -1};
    int r = plan_look(&self->plan, path, &present);
    if (r < 0)
        return r;

    const struct file_state *before = &record->before;
    bool is_saved = S_ISREG(before->mode) && file_state_has_content(before);
    AUTO(content_close) struct content found = CONTENT_NONE;
    bool is_overwritten =
        is_saved && (content_open(&found, present.fd, present.state.mode, present.state.size) < 0 ||
                     content_equals(&image->content, &found) != 1);
    bool is_appended = S_ISREG(before->mode) && !is_saved && record->left_size > before->size &&
                       present.state.size > before->size;
    if (is_overwritten)
        r = restore_content(&self->restorer, path, &image->content);
    else if (is_appended)
        r = restore_length(&self->restorer, path, before->size);
    bool has_ranges = before->saved == SAVED_RANGES;
    if (r == 0 && has_ranges)
        r = run_read_ranges(self->plan.request->run, before, put_range,
                            &(struct ranged_file){&self->restorer, path});
    if (is_overwritten || is_appended || has_ranges)
        image->times[1].tv_nsec = UTIME_NOW;
    else if (image->times[1].tv_nsec != UTIME_NOW && present.state.mtime == before->mtime &&
             present_has_attributes(&present, before))
        return r;
    limit_privilege(image, step, present.state.mode);
    return r < 0 ? r : restore_attributes(&self->restorer, path, image);
}

static int note_version(struct undo *self, const struct step *step)
{
    AUTO(present_close) struct present present = {.fd = -1};
    int r = plan_look(&self->plan, step->change->path, &present);
    if (r == 0)
        alias_add(&self->aliases, present.state.version, step_target(step)->version);
    return r;
}

static int put_reused(struct undo *self, struct step *step, struct file_image *image)
{
    struct reused_file *file = step->wanted;
    const char *path = step->change->path;
    bool replace = step->present_mode != 0;
    int r = 0;
    if (file->is_parked && !step->holds_wanted)
        r = restore_move(&self->restorer, file->path, path, replace);
    else if (file->is_parked)
        r = restore_remove(&self->restorer, file->path);
    else if (!step->holds_wanted)
        r = restore_link(&self->restorer, file->path, path, replace);
    if (r < 0)
        return r;
    file->path = path;
    file->is_parked = false;
    if (file->is_ready)
        return 0;
    r = repair(self, step, image);
    file->is_ready = r == 0;
    return r < 0 ? r : note_version(self, step);
}

static int make_parents(struct undo *self, const char *path)
{
    AUTO_FREE char *dir = strdup(path);
    int r = dir ? 0 : -ENOMEM;
    for (char *slash = dir; r == 0 && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        r = restore_directory(&self->restorer, dir);
        r = r == -EEXIST ? 0 : r;
    }
    return r;
}

static int put(struct undo *self, struct step *step)
{
    const char *path = step->change->path;
    const struct file_state *target = step_target(step);
    int r = step->lacks_parent ? make_parents(self, path) : 0;
    if (r < 0 || S_ISDIR(target->mode))
        return r < 0 || step->present_mode != 0 ? r : restore_directory(&self->restorer, path);

    AUTO(file_image_free) struct file_image image = FILE_IMAGE_NONE;
    r = load_image(self, step, &image);
    if (r < 0)
        return r;
    if (!path_is_changed(step->change)) {
        limit_privilege(&image, step, step->present_mode);
        r = restore_attributes(&self->restorer, path, &image);
        return r < 0 ? r : note_version(self, step);
    }
    struct reused_file *file = step->verdict == UNDO_RESTORE ? step->wanted : NULL;
    if (file && file->path)
        return put_reused(self, step, &image);

    uint64_t version = 0;
    r = restore_file(&self->restorer, path, &image, step->present_mode != 0, &version);
    if (r == 0)
        alias_add(&self->aliases, version, target->version);
    if (r == 0 && file) {
        file->path = path;
        file->is_ready = true;
    }
    return r;
}

static void put_all(struct undo *self)
{
    for (size_t i = 0; i < self->plan.count; i++) {
        struct step *step = &self->plan.steps[i];
        if (!step_is_taken(step) || step_target(step)->mode == 0)
            continue;
        note_result(step, put(self, step));
        advance(self);
    }
}

/* Last, and from below: a mode may forbid filling a directory, and filling it sets its time. */
static void finish_directories(struct undo *self)
{
    AUTO(present_close) struct present parking = {.fd = -1};
    if (plan_look(&self->plan, self->plan.parking, &parking) == 0 && S_ISDIR(parking.state.mode))
        (void)restore_remove(&self->restorer, self->plan.parking);

    for (size_t i = self->plan.count; i-- > 0;) {
        struct step *step = &self->plan.steps[i];
        if (!step_is_taken(step) || !S_ISDIR(step_target(step)->mode))
            continue;
        AUTO(file_image_free) struct file_image image = FILE_IMAGE_NONE;
        int r = load_image(self, step, &image);
        note_result(step,
                    r < 0 ? r : restore_attributes(&self->restorer, step->change->path, &image));
    }
}

static void carry_out(struct undo *self)
{
    park_all(self);
    remove_all(self);
    put_all(self);
    finish_directories(self);

    int64_t skipped = 0;
    bool has_failed = false;
    for (size_t i = 0; i < self->plan.count; i++) {
        enum undo_verdict verdict = self->plan.steps[i].verdict;
        skipped += verdict >= UNDO_THEIRS && verdict <= UNDO_REPOSITORY;
        has_failed |= verdict == UNDO_FAILED;
    }
    run_set(&self->restorer.recording.run, "skipped", skipped);
    run_set(&self->restorer.recording.run, "finished", !has_failed);
}

static int plan_and_carry_out(struct undo *self)
{
    int r = plan_make(&self->plan);
    if (r < 0 || self->plan.request->dry_run)
        return r;

    for (size_t i = 0; i < self->plan.count; i++) {
        const struct step *step = &self->plan.steps[i];
        self->total += step_is_taken(step);
        if (step->is_back && step->present_mode != 0 && !S_ISDIR(step->present_mode))
            alias_add(&self->aliases, step->present_version, step->change->record.before.version);
    }
    /* An interrupted undo is finished only by a run that says so. */
    if (self->total > 0 || self->plan.interrupted_count > 0)
        r = restorer_begin(&self->restorer);
    if (r == 0 && self->restorer.writer)
        carry_out(self);
    alias_flush(&self->aliases);
    return r;
}

int undo_run(const struct undo_request *request, struct error *error)
{
    struct undo self = {
        .plan = {.request = request, .restorer = &self.restorer},
        .restorer = {.journal = request->run->journal,
                     .description = {.command = request->command, .undoes = request->run->id},
                     .name_seed = hash_number((uint64_t)run_get(request->run, "started"))},
        .aliases.run = request->run,
    };
    int r = plan_and_carry_out(&self);
    for (size_t i = 0; r == 0 && i < self.plan.count; i++) {
        const struct step *step = &self.plan.steps[i];
        if (step->verdict != UNDO_NOTHING)
            request->report(request->context, step->change, step->verdict, step->failure);
    }
    plan_free(&self.plan);
    unsigned id = restorer_end(&self.restorer);

    if (self.restorer.failure.code != 0)
        return error_set(error, self.restorer.failure.code, "%s", self.restorer.failure.text);
    return r < 0 ? error_errno(error, r, "cannot undo run %u", request->run->id) : (int)id;
}
