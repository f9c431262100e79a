/* Listing directories. */
#pragma once

#include "files/handles.h"

/* Room for the answer to one READDIR. */
struct readdir_page {
    fuse_req_t request;
    bool with_entries; /* READDIRPLUS */
    char *bytes;
    size_t size;
    size_t used;
};

/* ENOSYS tells the kernel to list without opening from now on, and to cache every listing. */
int fs_opendir(struct request *request, struct node *node, struct fuse_file_info *info);

/* Fills PAGE from POSITION on. An empty page is the end. HANDLE may be NULL. */
int fs_readdir(struct request *request, struct node *node, const struct handle *handle,
               off_t position, struct readdir_page *page);
