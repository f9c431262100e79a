/* Parses git's configuration syntax: see git-config(1). It takes bytes, and opens nothing. */
#pragma once

#include <stddef.h>

/* KEY is "section.name" in lower case, without any subsection. A key alone has an empty VALUE.
 * A visitor returns 0 to go on, or -errno, which ends the visit and becomes its result. */
typedef int git_config_visitor(void *context, const char *key, const char *value);

/* Visits each variable. Returns EBADMSG where git would give up too. */
int git_config_visit(const char *data, size_t size, git_config_visitor *visit, void *context);

/* The same with whole keys, as they are spelled: "section.subsection.name". A key alone has a NULL
 * VALUE. */
int git_config_visit_whole(const char *data, size_t size, git_config_visitor *visit, void *context);
