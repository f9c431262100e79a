#include "raw_request.h"

#include <errno.h>
#include <linux/fuse.h>
#include <string.h>

void raw_request_copy(struct raw_request *copy, const struct fuse_in_header *header)
{
    copy->size = header->len < sizeof copy->words ? header->len : sizeof copy->words;
    memcpy(copy->words, header, copy->size);
}

void raw_request_hand_over(struct handover *handover, struct raw_request *request)
{
    if (handover->is_loading)
        *request = (struct raw_request){0};
    HAND_OVER(handover, request->size);
    bool fits =
        request->size >= sizeof(struct fuse_in_header) && request->size <= sizeof request->words;
    if (handover_check(handover, fits ? 0 : -EBADMSG))
        handover_bytes(handover, request->words, request->size);
}
