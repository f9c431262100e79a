#include "saving.h"

#include "wsfs/cleanup.h"
#include "wsfs/file_content.h"

/* Below this, a copy into the log costs less than a call to another process. */
#define MAX_INLINE ((uint64_t)64 << 10)

static int call(struct journal_writer *writer, struct store_call request, const char *path)
{
    return writer->config.call(writer->config.context, &request, path);
}

int save_reserve(struct journal_writer *writer, enum store_call_kind kind, int64_t *room,
                 uint64_t bytes)
{
    if (*room >= (int64_t)bytes)
        return 0;
    int r = call(writer, (struct store_call){kind, (uint64_t)((int64_t)bytes - *room), 0, 0}, NULL);
    if (r > 0)
        *room += r;
    return r < 0 ? r : 0;
}

static void record_content(struct journal_writer *writer, struct tracked_file *file,
                           enum saved_content saved, uint64_t content)
{
    struct content_record record = {file->number, saved, content};
    record_add(&writer->log, RECORD_CONTENT, &record, sizeof record, NULL, 0);
    file->needs_saving = saved == SAVED_NOTHING || saved == SAVED_LINK;
}

static int save_inline(struct journal_writer *writer, struct tracked_file *file,
                       struct content *content)
{
    int r = save_reserve(writer, CALL_RESERVE_CONTENT, &writer->content_room, content->size);
    if (r == 0)
        r = content_load(content);
    if (r < 0)
        return r;
    writer->content_room -= (int64_t)content->size;
    writer->record_room += (int64_t)content->size; /* from which the whole flush is taken */
    record_content(writer, file, SAVED_INLINE,
                   record_add(&writer->log, RECORD_BYTES, content->data, content->size, NULL, 0));
    return 0;
}

static int copy_out(struct journal_writer *writer, const struct content *content, uint64_t number)
{
    struct stat st;
    if (fstat(content->fd, &st) < 0)
        return negative_errno();
    uint64_t allocated = (uint64_t)st.st_blocks * S_BLKSIZE;
    uint64_t bytes = allocated < content->size ? allocated : content->size;
    AUTO_CLOSE int fd = call(writer, (struct store_call){CALL_CREATE, bytes, number, 0}, NULL);
    int r = fd < 0 ? fd : content_copy(content, fd);
    if (r < 0 && fd >= 0)
        (void)call(writer, (struct store_call){CALL_DROP, bytes, number, 0}, NULL);
    return r;
}

static int save_copy(struct journal_writer *writer, struct tracked_file *file,
                     const struct content *content)
{
    uint64_t number = ++writer->copy_count;
    file->is_being_saved = true;
    pthread_mutex_unlock(&writer->lock);
    int r = copy_out(writer, content, number);
    pthread_mutex_lock(&writer->lock);
    file->is_being_saved = false;
    pthread_cond_broadcast(&writer->saved);
    if (r == 0)
        record_content(writer, file, SAVED_COPY, number);
    return r;
}

static bool save_link(struct journal_writer *writer, const struct operand *operand,
                      const char *path)
{
    const struct file_state *state = &operand->state;
    if (!path || state->links != 1 || operand->file->users > 1 ||
        (state->mode & (S_ISUID | S_ISGID)))
        return false;
    uint64_t number = file_link_number(state);
    if (call(writer, (struct store_call){CALL_LINK, 0, number, state->version}, path) < 0)
        return false;
    operand->file->link_number = number;
    record_content(writer, operand->file, SAVED_LINK, number);
    return true;
}

int save_content(struct journal_writer *writer, struct operand *operand, const char *path)
{
    struct tracked_file *file = operand->file;
    bool is_small = file->unsaved <= MAX_INLINE;
    if (!is_small && file->link_number == 0 && save_link(writer, operand, path))
        return 0;

    AUTO(content_close) struct content content = CONTENT_NONE;
    AUTO(mode_take_back)
    struct lent_mode lent = mode_lend(operand->fd, operand->state.mode, S_IRUSR);
    int r = content_open(&content, operand->fd, operand->state.mode, file->unsaved);
    mode_take_back(&lent);
    if (r == 0)
        r = is_small ? save_inline(writer, file, &content) : save_copy(writer, file, &content);
    return r;
}

void save_take_back_link(struct journal_writer *writer, struct tracked_file *file)
{
    record_content(writer, file, SAVED_NOTHING, 0);
    (void)call(writer, (struct store_call){CALL_DROP, file->unsaved, file->link_number, 0}, NULL);
    file->link_number = 0;
}

void save_give_up(struct journal_writer *writer, struct tracked_file *file, int failure)
{
    record_content(writer, file, SAVE_FAILED, (uint64_t)-failure);
    if (writer->config.unsaved)
        ++*writer->config.unsaved;
}
