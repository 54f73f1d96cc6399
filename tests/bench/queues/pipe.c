/*
 * A pipe, as large as the ring's memory or as the system's limit allows. It keeps no boundaries, so
 * several producers can share it only with messages of up to PIPE_BUF bytes.
 */
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define QUEUE_BATCHES
#include "bench/trial/loops.h"

static void *create(unsigned lane)
{
    static int pipes[2][2];
    int *ends = pipes[lane];

    if (settings.producers + settings.consumers > 2 && settings.size * settings.batch > PIPE_BUF)
        skip("a shared pipe tears writes of more than %d bytes", PIPE_BUF);
    require(pipe2(ends, settings.wait == WAIT_BLOCK ? 0 : O_NONBLOCK) == 0, "pipe2");
    for (int size = (int)settings.ring; size && fcntl(ends[0], F_SETPIPE_SZ, size) < 0;)
        size /= 2;
    return ends;
}

/* Carries on until it stands between two messages. */
HOT size_t transfer(int file, char *messages, size_t size, size_t count, bool sending)
{
    size_t done = 0;

    do {
        size_t wanted = done ? size - done % size : size * count;
        ssize_t result =
            sending ? write(file, messages + done, wanted) : read(file, messages + done, wanted);

        require(result >= 0 || errno == EAGAIN || errno == EINTR, sending ? "write" : "read");
        done += result > 0 ? result : 0;
    } while (done % size);
    return done / size;
}

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    return transfer(((int *)end)[1], (char *)messages, size, count, true);
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    return transfer(((int *)end)[0], messages, size, count, false);
}

const struct contender pipe_contenders[] = {
    {"pipe", NULL, CAN_BLOCK | CAN_SHARE, create, NULL, work},
    {0},
};
