/* ZeroMQ over ipc: PUSH and PULL, or REQ and REP. Each side's I/O thread shares that side's CPU. */
#include "bench/trial/trial.h"

#if __has_include(<zmq.h>)

#include <stdio.h>
#include <unistd.h>
#include <zmq.h>

#include "bench/trial/loops.h"

static int flags;
static char addresses[2][64];

static void *create(unsigned lane)
{
    flags = settings.wait == WAIT_BLOCK ? 0 : ZMQ_DONTWAIT;
    snprintf(addresses[lane], sizeof *addresses, "ipc://@emberq-bench-%d-%u", getpid(), lane);
    return addresses[lane];
}

static void *socket_open(const char *address, int type, bool sending)
{
    static void *context;
    int limit = (int)ring_slots(settings.size) / 2; /* each side buffers half of the memory */
    int retry_ms = 1;

    if (!context)
        context = zmq_ctx_new();

    void *socket = zmq_socket(context, type);

    require(socket, "zmq_socket");
    zmq_setsockopt(socket, sending ? ZMQ_SNDHWM : ZMQ_RCVHWM, &limit, sizeof limit);
    zmq_setsockopt(socket, ZMQ_RECONNECT_IVL, &retry_ms, sizeof retry_ms);
    require((sending ? zmq_connect : zmq_bind)(socket, address) == 0, address);
    return socket;
}

static void *attach(void *address, bool sending)
{
    return socket_open(address, sending ? ZMQ_PUSH : ZMQ_PULL, sending);
}

/* One socket is both of a worker's ends. */
static void *attach_both(void *address, bool sending)
{
    static void *socket;
    bool asks = sending == (address == addresses[0]);

    if (!socket)
        socket = socket_open(addresses[0], asks ? ZMQ_REQ : ZMQ_REP, asks);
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
    {"zeromq-req", NULL, CAN_BLOCK | ONLY_CALLS, create, attach_both, work},
    {0},
};

#else
const struct contender zeromq_contenders[] = {
    {.name = "zeromq", .missing = "libzmq3-dev"},
    {.name = "zeromq-req", .missing = "libzmq3-dev"},
    {0},
};
#endif
