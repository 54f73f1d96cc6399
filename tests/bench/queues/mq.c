/* A POSIX message queue, as deep as the ring's memory or as the system's limits allow. */
#include <fcntl.h>
#include <mqueue.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/trial/loops.h"

static void *create(unsigned lane)
{
    static mqd_t queues[2];
    struct mq_attr shape = {.mq_msgsize = (long)settings.size};
    int flags = O_RDWR | O_CREAT | O_EXCL | (settings.wait == WAIT_BLOCK ? 0 : O_NONBLOCK);
    char name[32];

    snprintf(name, sizeof name, "/emberq-bench-%d", getpid());
    for (long depth = (long)ring_slots(settings.size); depth; depth -= (depth + 15) / 16) {
        shape.mq_maxmsg = depth;
        queues[lane] = mq_open(name, flags, 0600, &shape);
        if (queues[lane] < 0)
            continue;
        mq_unlink(name);

        if (lane == 0)
            report_figure("depth", (double)depth);
        return &queues[lane];
    }
    skip("mq_open: %s; see fs.mqueue.msgsize_max and ulimit -q", strerror(errno));
}

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    (void)count;
    return transferred(mq_send(*(mqd_t *)end, messages, size, 0), 0, "mq_send");
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    (void)count;
    return transferred(mq_receive(*(mqd_t *)end, messages, size, NULL), size, "mq_receive");
}

const struct contender mq_contenders[] = {
    {"mq", NULL, CAN_BLOCK | CAN_SHARE, create, NULL, work},
    {0},
};
