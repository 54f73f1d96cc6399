/* ZeroMQ's PUSH and PULL over ipc. Each side's I/O thread shares that side's CPU. */
#include "bench/trial/trial.h"

#if __has_include(<zmq.h>)

#include <stdio.h>
#include <unistd.h>
#include <zmq.h>

#include "bench/trial/loops.h"

static int flags;

static void *create(unsigned lane)
{
    static char addresses[2][64];

    flags = settings.wait == WAIT_BLOCK ? 0 : ZMQ_DONTWAIT;
    snprintf(addresses[lane], sizeof *addresses, "ipc://@emberq-bench-%d-%u", getpid(), lane);
    return addresses[lane];
}

static void *attach(void *address, bool sending)
{
    static void *context;
    int limit = (int)ring_slots(settings.size) / 2; /* each side buffers half of the memory */
    int retry_ms = 1;

    if (!context)
        context = zmq_ctx_new();

    void *socket = zmq_socket(context, sending ? ZMQ_PUSH : ZMQ_PULL);

    require(socket, "zmq_socket");
    zmq_setsockopt(socket, sending ? ZMQ_SNDHWM : ZMQ_RCVHWM, &limit, sizeof limit);
    zmq_setsockopt(socket, ZMQ_RECONNECT_IVL, &retry_ms, sizeof retry_ms);
    require((sending ? zmq_connect : zmq_bind)(socket, address) == 0, address);
    return socket;
}

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    (void)count;
    return transferred(zmq_send(end, messages, size, flags), size, "zmq_send");
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    (void)count;
    return transferred(zmq_recv(end, messages, size, flags), size, "zmq_recv");
}

const struct contender zeromq_contenders[] = {
    {"zeromq", NULL, CAN_BLOCK, create, attach, work},
    {0},
};

#else
const struct contender zeromq_contenders[] = {{.name = "zeromq", .missing = "libzmq3-dev"}, {0}};
#endif
