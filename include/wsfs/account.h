/* The host's user database, without the NSS modules that a static binary cannot load. */
#pragma once

#include <sys/types.h>

struct account {
    char *name;
    char *home;
};

/* Each returns 0, -ENOENT if there is no such user, or another -errno. They start a process, so a
 * confined one cannot call them. */
int account_by_name(const char *name, struct account *out);
int account_by_id(uid_t uid, struct account *out);

void account_free(struct account *account);
