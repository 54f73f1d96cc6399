#include "input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define MISFIT_ROOM (1 << 20) /* a message that is over a record's size is measured this far */

struct decoder input_decoder(const struct session *session)
{
    uint64_t record_size = session->opening.record_size;

    return (struct decoder){
        .framing = session->framing,
        .limit = session->opening.max_message + (record_size ? MISFIT_ROOM : 0),
        .record_size = record_size,
        .skip_empty = GIVEN(session->settings, SKIP_EMPTY),
    };
}

bool input_await(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, timeout_ms) > 0;
}

ssize_t input_read(struct session *session, char *room, size_t size)
{
    while (!session_checkpoint(session)) {
        ssize_t count = read(STDIN_FILENO, room, size);

        if (count >= 0)
            return count;
        if (errno == EAGAIN)
            input_await(-1);
        else if (errno != EINTR)
            return -errno;
    }
    return -EINTR;
}
