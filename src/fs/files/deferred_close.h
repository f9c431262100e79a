/* Closes a request's descriptors after its answer, while the caller is still being woken. */
#pragma once

/* Only for a descriptor whose closing nobody can be waiting for, such as one opened with O_PATH. */
#define AUTO_CLOSE_AFTER_REPLY __attribute__((cleanup(close_after_reply)))

/* Takes over *FD. Outside a request, it is closed at once. */
void close_after_reply(int *fd);

/* The serving loop calls these around each request. */
void deferred_close_begin(void);
void deferred_close_end(void);
