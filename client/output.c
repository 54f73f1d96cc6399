#include "output.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "signals.h"

/* The first tick may come at once, so only the second proves that time has passed. */
#define BLOCKED_TICKS 2
#define GRACE_TICKS (1000 / SIGNALS_TICK_MS)

static int poll_stdout(void)
{
    return poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
}

/* Returns after some progress or a signal, also if stdout was inherited as non-blocking. */
static int write_once(const char *data, size_t size, size_t *written)
{
    ssize_t count = write(STDOUT_FILENO, data + *written, size - *written);

    if (count >= 0)
        *written += (size_t)count;
    else if (errno == EAGAIN)
        poll_stdout();
    else if (errno != EINTR)
        return -errno;
    return 0;
}

static int write_for(unsigned ticks, const char *data, size_t size, size_t *written)
{
    unsigned began = signals_tick(true);
    int result = 0;

    while (!result && *written < size) {
        result = write_once(data, size, written);
        if (!result && *written < size && signals_tick(true) - began >= ticks)
            result = -EAGAIN;
    }
    signals_tick(false);
    return result;
}

int output_write_briefly(const char *data, size_t size, size_t *written)
{
    return write_for(BLOCKED_TICKS, data, size, written);
}

int output_write_patiently(const char *data, size_t size, size_t *written)
{
    int result = 0;

    while (!result && *written < size)
        result = signals_checkpoint() ? write_for(GRACE_TICKS, data, size, written)
                                      : write_once(data, size, written);
    return result == -EAGAIN ? -EINTR : result;
}

void output_await(void)
{
    while (!signals_checkpoint() && poll_stdout() < 0 && errno == EINTR)
        continue;
}
