#include "record_file.h"

#include <fcntl.h>

#include "wsfs/cleanup.h"
#include "wsfs/file_content.h"

#define INCOMING_RECORD "incoming-record"

struct stored_record {
    struct checksum checksum; /* of the rest */
    struct record_fields {
        struct digest host;
        struct digest start;
        uint8_t is_hidden;
    } fields;
};

enum record_form record_form_of(const struct stat *st)
{
    if (st->st_mode == (S_IFREG | BLANK_RECORD_MODE) && st->st_size == 0)
        return RECORD_IS_BLANK;
    return S_ISREG(st->st_mode) && st->st_size == sizeof(struct stored_record) ? RECORD_IS_FILLED
                                                                               : RECORD_IS_DAMAGED;
}

int record_file_read(const struct held_area *area, const char *path, struct held_record *out)
{
    AUTO_CLOSE int fd = jail_open(&area->records, path, O_PATH);
    struct jail_stat found;
    int r = fd < 0 ? fd : jail_stat(fd, &found);
    if (r < 0)
        return r;
    if (record_form_of(&found.st) == RECORD_IS_DAMAGED)
        return -EBADMSG;

    struct stored_record stored = {0};
    if (record_form_of(&found.st) == RECORD_IS_FILLED) {
        AUTO(content_close) struct content content = CONTENT_NONE;
        r = content_open(&content, fd, found.st.st_mode, sizeof stored);
        if (r == 0)
            r = content_read(&content, &stored, sizeof stored, 0);
        if (r < 0)
            return r;
        if (!checksum_matches(&stored.checksum, 0, &stored.fields, sizeof stored.fields))
            return -EBADMSG;
    }
    *out = (struct held_record){stored.fields.host, stored.fields.start, stored.fields.is_hidden};
    return 0;
}

int record_file_write(const struct held_area *area, struct area_name name,
                      const struct held_record *record)
{
    struct stored_record stored = {.fields = {record->host, record->start, record->is_hidden}};
    stored.checksum = checksum_of(0, &stored.fields, sizeof stored.fields);
    bool is_blank = held_record_is_blank(record);

    (void)jail_unlink(area->root, INCOMING_RECORD, 0);
    AUTO_CLOSE int fd = jail_create(area->root, INCOMING_RECORD, O_WRONLY, 0);
    int r = fd < 0 ? fd : jail_chmod(fd, is_blank ? BLANK_RECORD_MODE : S_IRUSR | S_IWUSR);
    if (r == 0 && !is_blank)
        r = write_at(fd, &stored, sizeof stored, 0);
    const struct area_name incoming = {area->root, NULL, INCOMING_RECORD};
    if (r == 0)
        r = area_note_created(area, incoming);
    return r < 0 ? r : area_rename(area, incoming, name);
}
