#include "ops/rename.h"

#include <stdio.h>

#include "access/symlink_depth.h"
#include "change/change.h"
#include "change/perform.h"
#include "ops/not_empty.h"
#include "resolve/estale_retry.h"

static void record_move(struct fs *fs, const struct change_name *from, const struct change_name *to)
{
    struct lookup_result arrived = {
        .parent = to->place.dir, .name = to->place.name, .state = to->new_state};
    node_move(&fs->nodes, from->leaving, from->place.dir, from->place.name, &arrived);
}

int fs_rename(struct request *request, struct place from, struct place to, unsigned flags)
{
    struct fs *fs = request->fs;
    AUTO_CHANGE change = {
        .kind = CHANGE_RENAME, .from.place = from, .to.place = to, .flags = (int)flags};
    int r = change_perform(request, &change);
    if (r == -ENOTEMPTY)
        not_empty_explain(request, to);
    if (r < 0)
        return r;

    retry_end(request);
    bool exchange = flags & RENAME_EXCHANGE;
    if (!exchange)
        nodes_remove(&fs->nodes, to.dir, to.name);
    record_move(fs, &change.from, &change.to);
    if (exchange)
        record_move(fs, &change.to, &change.from);
    if (from.dir != to.dir)
        symlink_depth_note_move(fs, from, change.from.leaving, to.dir, change.to.leaving);
    return 0;
}
