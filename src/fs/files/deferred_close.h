/* Closes a request's descriptors after its answer, while the caller is still being woken. */
#pragma once

/* Only for a descriptor whose closing nobody can be waiting for, such as one opened with O_PATH. */
#define AUTO_CLOSE_LATER __attribute__((cleanup(close_later)))

/* Takes over *FD. Outside a request, it is closed at once. */
void close_later(int *fd);

/* The serving loop calls these around each request. */
void later_begin(void);
void later_end(void);
