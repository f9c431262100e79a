#include "wsfs/journal_writer.h"

#include <fcntl.h>
#include <string.h>

#include "saving.h"
#include "tracking.h"
#include "wsfs/cleanup.h"
#include "wsfs/clock.h"
#include "wsfs/file_content.h"

/* What the records of one change usually take at most. */
#define RECORDS_PER_CHANGE 2048
/* So that a run that changes little makes no call. */
#define FIRST_ROOM 16384

enum side {
    FROM,
    TO
};

/* Once the store's holder is gone the mount is ending, and nothing need be lost meanwhile. */
static bool refuses(const struct journal_writer *writer, int failure)
{
    return writer->config.is_strict || failure == -EPIPE;
}

static int give_up_unless_refused(struct journal_writer *writer, struct tracked_file *file,
                                  int result)
{
    if (result == 0 || refuses(writer, result))
        return result;
    save_give_up(writer, file, result);
    return 0;
}

static void close_run(struct journal_writer *writer)
{
    tracking_end(writer);
    record_output_free(&writer->log);
    close_fd(&writer->log.fd);
    close_fd(&writer->stamps);
}

static int start_run(struct journal_writer *writer, struct run_files files)
{
    writer->log = (struct record_output){.fd = files.log};
    writer->stamps = files.stamps;
    writer->record_room = FIRST_ROOM;
    writer->content_room = 0;
    if (writer->config.unsaved)
        *writer->config.unsaved = 0;
    return tracking_start(writer);
}

int journal_writer_create(const struct writer_config *config, struct run_files files,
                          struct journal_writer **out)
{
    struct journal_writer *writer = malloc(sizeof *writer);
    if (!writer) {
        close_fd(&files.log);
        close_fd(&files.stamps);
        return -ENOMEM;
    }
    /* The default lets a reader pass a waiting writer. A change under way can depend on a later
     * one, through a page that the kernel has locked. */
    *writer = (struct journal_writer){
        .config = *config,
        .run_lock = PTHREAD_RWLOCK_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .saved = PTHREAD_COND_INITIALIZER,
    };
    int r = start_run(writer, files);
    if (r < 0)
        journal_writer_destroy(writer);
    else
        *out = writer;
    return r;
}

void journal_writer_destroy(struct journal_writer *writer)
{
    if (writer)
        close_run(writer);
    free(writer);
}

void journal_writer_switch(struct journal_writer *writer,
                           int (*next)(void *context, struct run_files *files))
{
    pthread_rwlock_wrlock(&writer->run_lock);
    struct run_files files;
    if (next(writer->config.context, &files) == 0) {
        close_run(writer);
        writer->log.failure = start_run(writer, files);
    }
    pthread_rwlock_unlock(&writer->run_lock);
}

static int write_stamp(struct journal_writer *writer, uint32_t number, const struct stamp *stamp)
{
    return write_at(writer->stamps, stamp, sizeof *stamp, (uint64_t)number * sizeof *stamp);
}

static void note_unrecorded(struct journal_writer *writer, int failure)
{
    (void)write_stamp(writer, 0, &(struct stamp){.mode = (uint32_t)-failure});
    if (writer->config.unsaved)
        ++*writer->config.unsaved;
}

/* Whether somebody else has changed FILE since its stamp. */
static bool is_edited(const struct tracked_file *file, int fd, const struct file_state *now)
{
    const struct stamp *stamp = &file->stamp;
    if (file->users > 0 || file->writes_unseen || file->link_number != 0)
        return false;
    if (now->version != stamp->version || now->mode != stamp->mode)
        return true;
    if (S_ISDIR(now->mode))
        return stamp->xattr_hash != 0 && xattrs_hash_of(fd) != stamp->xattr_hash;
    return now->ctime != stamp->ctime && now->links == stamp->links;
}

static int record_place(struct journal_writer *writer, const struct tracked_file *file,
                        struct journal_name name)
{
    int64_t dir = tracked_directory(writer, name);
    if (dir < 0)
        return (int)dir;
    struct name_record found = {.from = {(uint32_t)dir, file->number}};
    tracked_record_names(writer, RECORD_FOUND, found, name.path, NULL);
    return 0;
}

static bool is_by_descriptor(const struct journal_change *change)
{
    return change->kind == JOURNAL_MODIFY || change->kind == JOURNAL_LINK;
}

/* Ranges mean nothing without the file that they were taken from, which is about to be described
 * anew. */
static int complete_ranges(struct journal_writer *writer, struct tracked_file *file,
                           const struct operand *operand)
{
    if (!file->ranges)
        return 0;
    struct operand same = {file, operand->fd, operand->state};
    return give_up_unless_refused(writer, file, save_content(writer, &same, NULL));
}

/* Finds the file of OPERAND, and records its state unless the log has that already. A file that has
 * no name at all, and is new to the run, is left out. */
static int meet(struct journal_writer *writer, const struct journal_change *change,
                struct operand *operand, struct journal_name name)
{
    struct jail_stat stat;
    struct tracked_file *file = NULL;
    for (;; pthread_cond_wait(&writer->saved, &writer->lock)) {
        int r = jail_stat(operand->fd, &stat);
        if (r < 0)
            return r;
        file = tracked_find(writer, &stat);
        if (!file || !file->is_being_saved)
            break;
    }
    operand->state = file_state_of(&stat);
    if (!file && stat.st.st_nlink == 0)
        return 0;

    bool is_new = !file;
    bool is_news = is_new || is_edited(file, operand->fd, &operand->state);
    bool needs_place =
        is_news && is_by_descriptor(change) && (is_new || file->number != JOURNAL_ROOT_FILE);
    if (needs_place && !name.path && (is_new || !change->has_no_name))
        return change->has_no_name ? -ESTALE : -ENOKEY;
    if (is_new && !(file = tracked_create(writer)))
        return -ENOMEM;
    if (is_new)
        tracked_list(writer, file, &stat);

    int r = is_news ? complete_ranges(writer, file, operand) : 0;
    if (r == 0 && is_news)
        r = tracked_describe(writer, file, operand->fd, name.path, &stat);
    if (r == 0 && needs_place && name.path)
        r = record_place(writer, file, name);
    if (r < 0) {
        if (is_new)
            tracked_forget(writer, file);
        return r;
    }
    if (is_new)
        file->path_hash = 1; /* The change's own record gives its place. */
    file->users++;
    operand->file = file;
    operand->state.file = file->number;
    return 0;
}

static int meet_by_name(struct journal_writer *writer, struct journal_change *change,
                        enum side side)
{
    struct journal_name name = side == FROM ? change->from : change->to;
    struct operand *operand = &change->operands[side];
    operand->fd = jail_open_child(writer->config.workspace, name.dir, basename(name.path), O_PATH);
    /* The change itself will fail for a name that is missing or is a mount point. */
    if (operand->fd < 0)
        return operand->fd == -ENOENT || operand->fd == -EXDEV ? 0 : operand->fd;
    return meet(writer, change, operand, name);
}

static int meet_operands(struct journal_writer *writer, struct journal_change *change)
{
    if (change->kind == JOURNAL_CREATE)
        return 0;
    if (is_by_descriptor(change)) {
        change->operands[FROM].fd = change->fd;
        return meet(writer, change, &change->operands[FROM], change->from);
    }
    int r = meet_by_name(writer, change, FROM);
    return r < 0 || change->kind == JOURNAL_REMOVE ? r : meet_by_name(writer, change, TO);
}

static bool loses_name(const struct journal_change *change, enum side side)
{
    return change->kind == (side == FROM ? JOURNAL_REMOVE : JOURNAL_RENAME);
}

static bool vanishes(const struct journal_change *change, enum side side)
{
    const struct file_state *state = &change->operands[side].state;
    return loses_name(change, side) && (state->links <= 1 || S_ISDIR(state->mode));
}

static int save(struct journal_writer *writer, struct journal_change *change, enum side side)
{
    struct operand *operand = &change->operands[side];
    struct tracked_file *file = operand->file;
    while (file && file->is_being_saved)
        pthread_cond_wait(&writer->saved, &writer->lock);
    if (!file || !file->needs_saving)
        return 0;

    bool is_overwritten = change->kind == JOURNAL_MODIFY && change->overwrites_from < file->unsaved;
    /* An undo must never put a set-id bit back on content that it has not checked. */
    bool is_privileged = operand->state.mode & (S_ISUID | S_ISGID);
    if (!loses_name(change, side) && !is_overwritten && !is_privileged && file->link_number == 0)
        return 0;

    const char *path = side == FROM ? change->from.path : change->to.path;
    int r = is_overwritten && !is_privileged
                ? save_range(writer, operand, change->overwrites_from, change->overwrites_count)
                : save_content(writer, operand,
                               loses_name(change, side) && !change->is_open ? path : NULL);
    return give_up_unless_refused(writer, file, r);
}

static int describe_side(struct journal_writer *writer, struct journal_name name,
                         const struct operand *operand, struct name_side *out)
{
    int64_t dir = tracked_directory(writer, name);
    *out = (struct name_side){(uint32_t)dir, operand->state.file, operand->state.links,
                              operand->state.mode};
    return dir < 0 ? (int)dir : 0;
}

static int record_new_name(struct journal_writer *writer, struct journal_change *change)
{
    struct operand *operand = &change->operands[FROM];
    struct name_record record = {0};
    if (change->kind == JOURNAL_CREATE)
        operand->state.mode = change->mode;
    int r = describe_side(writer, change->to, operand, &record.to);
    if (r < 0)
        return r;

    bool is_new = !operand->file;
    if (is_new) {
        if (!(operand->file = tracked_create(writer)))
            return -ENOMEM;
        operand->file->users++;
        record.to.file = operand->file->number;
    }
    change->record = tracked_record_names(writer, is_new ? RECORD_CREATE : RECORD_LINK, record,
                                          NULL, change->to.path);
    return 0;
}

static int record_names(struct journal_writer *writer, struct journal_change *change)
{
    static const enum record_type types[] = {
        [JOURNAL_REMOVE] = RECORD_REMOVE,
        [JOURNAL_RENAME] = RECORD_RENAME,
        [JOURNAL_EXCHANGE] = RECORD_EXCHANGE,
    };
    if (change->kind == JOURNAL_CREATE || change->kind == JOURNAL_LINK)
        return record_new_name(writer, change);
    const struct operand *operands = change->operands;
    if (change->kind == JOURNAL_MODIFY || !operands[FROM].file ||
        operands[FROM].file == operands[TO].file)
        return 0;

    struct name_record record = {0};
    int r = describe_side(writer, change->from, &operands[FROM], &record.from);
    if (r == 0 && change->to.path)
        r = describe_side(writer, change->to, &operands[TO], &record.to);
    if (r == 0)
        change->record = tracked_record_names(writer, types[change->kind], record,
                                              change->from.path, change->to.path);
    return r;
}

/* After a kill, this tells the run's last change to a file from somebody else's. */
static int mark_busy(struct journal_writer *writer, const struct journal_change *change,
                     enum side side)
{
    struct tracked_file *file = change->operands[side].file;
    if (!file || !file->is_listed || vanishes(change, side))
        return 0;
    file->stamp.busy_since = time_of_day();
    return write_stamp(writer, file->number, &file->stamp);
}

static int check_paths(const struct journal_change *change)
{
    bool needs_from = !is_by_descriptor(change) && change->kind != JOURNAL_CREATE;
    bool needs_to = change->kind != JOURNAL_MODIFY && change->kind != JOURNAL_REMOVE;
    if ((needs_from && !change->from.path) || (needs_to && !change->to.path))
        return -ENOMEM;
    bool is_too_long = (change->from.path && strlen(change->from.path) >= JOURNAL_MAX_PATH) ||
                       (change->to.path && strlen(change->to.path) >= JOURNAL_MAX_PATH);
    return is_too_long ? -ENAMETOOLONG : 0;
}

static int prepare(struct journal_writer *writer, struct journal_change *change)
{
    int r = writer->log.failure < 0 ? writer->log.failure : check_paths(change);
    if (r < 0)
        return r;
    r = save_reserve(writer, CALL_RESERVE_RECORDS, &writer->record_room, RECORDS_PER_CHANGE);
    /* With some changes missing, later records could mislead. */
    if (r < 0 && !refuses(writer, r))
        writer->log.failure = r;

    if (r == 0)
        r = meet_operands(writer, change);
    for (enum side side = FROM; r == 0 && side <= TO; side++)
        r = save(writer, change, side);
    if (r == 0)
        r = record_names(writer, change);
    if (r == 0)
        r = writer_flush(writer);
    for (enum side side = FROM; r == 0 && side <= TO; side++)
        r = mark_busy(writer, change, side);
    return r;
}

static void restamp(struct journal_writer *writer, struct tracked_file *file, int fd,
                    const struct jail_stat *stat, const char *new_path)
{
    struct file_state state = file_state_of(stat);
    /* Nobody can ask a file later whose other names the run does not know. */
    if (S_ISDIR(state.mode) || state.links > 1 || file->stamp.links > 1)
        state.xattr_hash = xattrs_hash_of(fd);
    if (S_ISREG(state.mode) && new_path)
        state.index_entries = file_index_entries(fd, new_path);
    else if (state.version == file->stamp.version)
        state.index_entries = file->stamp.index_entries;

    int64_t busy_since = file->stamp.busy_since;
    file->stamp = stamp_of(&state);
    if (file->users > 0 || file->writes_unseen)
        file->stamp.busy_since = busy_since;
    if (writer->log.failure == 0)
        (void)write_stamp(writer, file->number, &file->stamp);
}

static void settle(struct journal_writer *writer, struct journal_change *change, enum side side,
                   bool was_made)
{
    struct tracked_file *file = change->operands[side].file;
    if (!file)
        return;
    file->users--;
    file->is_changed |= was_made;
    if (!was_made && loses_name(change, side) && file->link_number != 0 && file->needs_saving)
        save_take_back_link(writer, file);
    if (was_made && change->writes_unseen)
        file->writes_unseen = true;
    /* What is saved as a link stays known: a write after its removal would change what is saved. */
    bool is_gone = was_made && vanishes(change, side);
    if (is_gone && file->link_number != 0)
        return;

    bool is_born = was_made && file->ino == 0;
    int fd = change->operands[side].fd;
    struct jail_stat stat;
    if (is_gone || !(file->is_listed || is_born) || jail_stat(fd, &stat) < 0) {
        tracked_forget(writer, file);
        return;
    }
    if (is_born)
        tracked_list(writer, file, &stat);
    bool has_arrived = was_made && side == FROM && change->kind != JOURNAL_CREATE;
    restamp(writer, file, fd, &stat, has_arrived ? change->to.path : NULL);
    if (S_ISDIR(stat.st.st_mode) && is_born)
        file->path_hash = hash_bytes(0, change->to.path, strlen(change->to.path)) | 1;
}

static void finish(struct journal_writer *writer, struct journal_change *change, bool was_made)
{
    struct operand *operands = change->operands;
    bool is_borrowed =
        is_by_descriptor(change) || (change->kind == JOURNAL_CREATE && change->fd >= 0);
    if (change->kind == JOURNAL_CREATE && was_made && operands[FROM].file)
        operands[FROM].fd = is_borrowed ? change->fd
                                        : jail_open_child(writer->config.workspace, change->to.dir,
                                                          basename(change->to.path), O_PATH);
    if (!was_made && change->record != 0 && writer_flush(writer) == 0)
        writer->log.failure = record_set_failed(writer->log.fd, change->record);
    change->record = 0;

    for (enum side side = FROM; side <= TO; side++) {
        settle(writer, change, side, was_made);
        operands[side].file = NULL;
    }
    (void)writer_flush(writer);
    if (is_borrowed)
        operands[FROM].fd = -1;
}

/* With no lock held: the last close of a removed file frees its blocks. */
static void release(struct journal_writer *writer, struct journal_change *change)
{
    pthread_rwlock_unlock(&writer->run_lock);
    close_fd(&change->operands[FROM].fd);
    close_fd(&change->operands[TO].fd);
}

int journal_begin(struct journal_writer *writer, struct journal_change *change)
{
    change->operands[FROM] = change->operands[TO] = (struct operand){.fd = -1};
    change->record = 0;
    pthread_rwlock_rdlock(&writer->run_lock);
    pthread_mutex_lock(&writer->lock);
    int r = prepare(writer, change);
    bool goes_on = r == 0 || (r != -ENOKEY && !refuses(writer, r));
    if (r < 0)
        finish(writer, change, false);
    if (r < 0 && goes_on)
        note_unrecorded(writer, r);
    pthread_mutex_unlock(&writer->lock);
    if (!goes_on)
        release(writer, change);
    return goes_on ? 0 : r;
}

void journal_end(struct journal_writer *writer, struct journal_change *change, bool was_made)
{
    pthread_mutex_lock(&writer->lock);
    finish(writer, change, was_made);
    pthread_mutex_unlock(&writer->lock);
    release(writer, change);
}

void journal_see_writes(struct journal_writer *writer, int fd)
{
    pthread_rwlock_rdlock(&writer->run_lock);
    pthread_mutex_lock(&writer->lock);
    struct jail_stat stat;
    bool is_usable = writer->log.failure == 0 && jail_stat(fd, &stat) == 0;
    struct tracked_file *file = is_usable ? tracked_find(writer, &stat) : NULL;
    if (file && file->writes_unseen) {
        file->writes_unseen = false;
        restamp(writer, file, fd, &stat, NULL);
    }
    pthread_mutex_unlock(&writer->lock);
    pthread_rwlock_unlock(&writer->run_lock);
}
