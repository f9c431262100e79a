#include "cache/drop_behind.h"

#include "notify/notify_kernel.h"

#define KEPT_BYTES ((off_t)32 << 20)
/* Well above the kernel's readahead, which is how far the reader lags behind the requests. */
#define WINDOW_BYTES ((off_t)4 << 20)

struct drop_behind drop_behind_plan(struct handle *handle, off_t offset, size_t size)
{
    struct fs *fs = handle->opens->fs;
    struct drop_behind plan = {.fs = fs};
    off_t end = offset + (off_t)size;
    off_t total = atomic_fetch_add(&handle->bytes_read, (off_t)size) + (off_t)size;
    bool is_sequential = total > end - WINDOW_BYTES && total < end + WINDOW_BYTES;
    if (handle->writable || !is_sequential || offset / WINDOW_BYTES == end / WINDOW_BYTES)
        return plan;

    plan.offset = (end / WINDOW_BYTES - 2) * WINDOW_BYTES;
    /* Not near the end: there the reader asks for the size, and the kernel discards a reply that an
     * invalidation precedes. */
    if (plan.offset >= KEPT_BYTES &&
        end + WINDOW_BYTES < node_saved_stat(&fs->nodes, handle->node).st_size)
        plan.node = node_ref(&fs->nodes, handle->node);
    return plan;
}

void drop_behind_apply(const struct drop_behind *plan)
{
    if (!plan->node)
        return;
    AUTO_NODE(file, plan->fs, plan->node);
    AUTO_WAIT_PERMIT(permit, plan->fs);
    if (permit.fs)
        notify_drop_pages(plan->fs, file.node, plan->offset, WINDOW_BYTES);
}
