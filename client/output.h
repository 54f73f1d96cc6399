/*
 * Writes to stdout, and notices when that blocks. O_NONBLOCK would be simpler, but it would change
 * a description that other processes share. Each call needs signals_catch().
 */
#pragma once

#include <stddef.h>

/*
 * Writes `data` from `*written` up to `size`, and counts in `*written`. Returns 0 or a negative
 * errno; -EAGAIN means that stdout has been blocking for some tens of milliseconds.
 */
int output_write_briefly(const char *data, size_t size, size_t *written);

/*
 * The same for a caller that pins no ring: it blocks for any time, and obeys Ctrl-Z. After a signal
 * to stop, it gives the reader one more second and then returns -EINTR.
 */
int output_write_patiently(const char *data, size_t size, size_t *written);

/* Returns when stdout takes more, or has failed, or a signal has asked to stop. */
void output_await(void);
