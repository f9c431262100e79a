#include "change/perform.h"

#include "change/apply.h"
#include "change/judge.h"
#include "change/operands.h"

int change_perform(struct request *request, struct change *change)
{
    change->fs = request->fs;
    change->fd = change->from.dir = change->to.dir = -1;

    /* Before anything is opened: the host can tell when a file has been open for writing. */
    int r = change_judge_names(request, change);
    if (r == 0)
        r = change_open_operands(request, change);
    if (r == 0)
        r = change_judge_files(request, change);
    if (r < 0)
        return r;

    change->was_tried = true;
    return change_apply(request, change);
}

void change_release(struct change *change)
{
    if (change->fs)
        change_close_operands(change);
}
