/*
 * What the tests of calls share. A request begins with a `struct order`, which says how long it is
 * and how long its reply is to be. All other bytes of both follow from the order's seed.
 */
#pragma once

#include <pthread.h>

#include "kernels/rig.h"

#define MAX_REQUEST 400U
#define MAX_REPLY 1024U
#define GIVE_UP 0xffffffffU /* as a reply's size: the server acknowledges, and sends none */

struct order {
    emberq_u64 seed;
    emberq_u32 size;
    emberq_u32 reply_size;
};

EMBERQ_DEVICE_FN unsigned char pattern(emberq_u64 seed, emberq_u32 at)
{
    return (unsigned char)(rig_hash(seed, at / 4) >> at % 4 * 8);
}

EMBERQ_DEVICE_FN void pattern_write(void *to, emberq_u64 seed, emberq_u32 from, emberq_u32 size)
{
    for (emberq_u32 at = from; at < size; at++)
        ((unsigned char *)to)[at] = pattern(seed, at);
}

EMBERQ_DEVICE_FN int pattern_is(const void *bytes, emberq_u64 seed, emberq_u32 from,
                                emberq_u32 size)
{
    for (emberq_u32 at = from; at < size; at++)
        if (((const unsigned char *)bytes)[at] != pattern(seed, at))
            return 0;
    return 1;
}

EMBERQ_DEVICE_FN void request_write(void *to, struct order order)
{
    memcpy(to, &order, sizeof order);
    pattern_write(to, order.seed, sizeof order, order.size);
}

/* A request that is not whole is given up. */
EMBERQ_DEVICE_FN struct order request_read(const void *data, emberq_u32 size)
{
    struct order order = *(const struct order *)data;

    if (size != order.size || !pattern_is(data, order.seed, sizeof order, size))
        order.reply_size = GIVE_UP;
    return order;
}

static emberq *queue;

static inline emberq *open_calls(const char *name)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;
    emberq *opened = NULL;

    options.flags = EMBERQ_FRESH | EMBERQ_KIND_CALLS;
    options.ring_size = 8192;
    options.max_message = MAX_REQUEST;
    assert_int_equal(emberq_create(name, &options), 0);
    assert_int_equal(emberq_open(&opened, name, NULL), 0);
    return opened;
}

static inline int set_up(void **state)
{
    (void)state;
    queue = open_calls("q");
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    emberq_close(queue);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static inline emberq_port *port_open(const char *name, int direction, uint32_t prefetch)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_port *port = NULL;

    options.prefetch = prefetch;
    options.max_reply = MAX_REPLY;
    assert_done(emberq_port_open(&port, name, direction, &options) < 0 ? emberq_error() : NULL);
    return port;
}

static inline int serve(emberq *from, const emberq_message *request)
{
    struct order order = request_read(request->data, (emberq_u32)request->size);
    unsigned char reply[2 * MAX_REPLY];

    if (order.reply_size == GIVE_UP)
        return emberq_ack(from, request);
    pattern_write(reply, ~order.seed, 0, order.reply_size);
    return emberq_reply(from, request, reply, order.reply_size);
}

struct server {
    emberq *queue;
    pthread_t thread;
    uint64_t served;
    int result;
};

/* It answers each batch backwards. */
static inline void *server_run(void *context)
{
    struct server *server = (struct server *)context;
    emberq_message requests[16];

    while (server->result >= 0) {
        int count = emberq_acquire_batch(server->queue, requests, COUNT(requests), PATIENCE);

        for (server->result = count; count > 0 && server->result >= 0; server->served++)
            server->result = serve(server->queue, &requests[--count]);
    }
    return NULL;
}

static inline void server_start(struct server *server, const char *name)
{
    memset(server, 0, sizeof *server);
    assert_int_equal(emberq_open(&server->queue, name, NULL), 0);
    assert_int_equal(pthread_create(&server->thread, NULL, server_run, server), 0);
}

/* Returns how many it has served. */
static inline uint64_t server_stop(struct server *server)
{
    emberq_interrupt(server->queue);
    pthread_join(server->thread, NULL);
    emberq_close(server->queue);
    assert_int_equal(server->result, -EINTR);
    return server->served;
}

static inline emberq_stats stats_now(void)
{
    emberq_stats *stats = NULL;

    assert_int_equal(emberq_stat(&stats, "q", NULL), 0);

    emberq_stats copy = *stats;

    emberq_stats_free(stats);
    return copy;
}

/* Many threads at once */

#define CROWD_BYTES 1088U /* each thread's buffer */

struct crowd {
    emberq_gpu ports[2];
    emberq_u32 rounds;
    unsigned char *buffers;
    emberq_u32 *right; /* for each thread, how many replies were */
};

/* A quarter of the threads sit each round out, and the others go three different ways. */
EMBERQ_DEVICE_FN emberq_u32 crowd_way(emberq_u64 thread, emberq_u32 round)
{
    return rig_hash(thread, round) % 4;
}

EMBERQ_DEVICE_FN int call_with_values(emberq_gpu port, emberq_u64 seed)
{
    struct order order = {seed, sizeof order, (emberq_u32)(seed % 41)};
    emberq_u64 reply[5] = {1, 1, 1, 1, 1};
    emberq_u32 size;
    int result = emberq_gpu_call(port, &order, sizeof order, reply, sizeof reply, &size, PATIENCE);

    for (emberq_u32 at = order.reply_size; at < sizeof reply; at++)
        result |= ((const unsigned char *)reply)[at];
    return !result && size == order.reply_size && pattern_is(reply, ~seed, 0, size);
}

/* The reply takes the request's place, and the byte behind it must stay. */
EMBERQ_DEVICE_FN int call_with_bytes(emberq_gpu port, emberq_u64 seed, unsigned char *buffer,
                                     emberq_u32 longest_request, emberq_u32 capacity)
{
    struct order order = {seed, 16 + rig_hash(seed, 1) % (longest_request - 15),
                          rig_hash(seed, 2) % (seed % 2 ? 65 : capacity + 1)};
    emberq_u32 size;

    request_write(buffer, order);

    unsigned char behind = buffer[order.reply_size];

    return !emberq_gpu_call(port, buffer, order.size, buffer, capacity, &size, PATIENCE) &&
           size == order.reply_size && pattern_is(buffer, ~seed, 0, size) && buffer[size] == behind;
}

EMBERQ_KERNEL(crowd_calls, struct crowd, crowd)
{
    emberq_u64 me = emberq_grid_thread();
    unsigned char local[128] = {0};

    for (emberq_u32 round = 0; round < crowd.rounds; round++) {
        emberq_u64 seed = me << 32 | rig_hash(me, ~round);
        emberq_gpu port = seed % 5 ? crowd.ports[0] : crowd.ports[1];
        emberq_u32 way = crowd_way(me, round);
        int is_local = way == 2;

        if (way == 1)
            crowd.right[me] += call_with_values(port, seed);
        else if (way)
            crowd.right[me] += call_with_bytes(
                port, seed, (is_local ? local : crowd.buffers + me * CROWD_BYTES) + me % 17,
                is_local ? 100 : MAX_REQUEST, is_local ? 100 : MAX_REPLY);
    }
}

static inline struct crowd crowd_prepare(emberq_port *one, emberq_port *other, emberq_u32 threads,
                                         emberq_u32 rounds)
{
    struct crowd crowd = {{emberq_port_gpu(one), emberq_port_gpu(other)},
                          rounds,
                          (unsigned char *)rig_allocate((size_t)threads * CROWD_BYTES),
                          (emberq_u32 *)rig_allocate(threads * sizeof(emberq_u32))};

    return crowd;
}

/* Checks that every call got its reply, and returns how many there were. */
static inline uint64_t crowd_collect(const struct crowd *crowd, emberq_u32 threads)
{
    emberq_u32 *right = (emberq_u32 *)calloc(threads, sizeof *right);
    uint64_t total = 0;

    rig_collect(right, crowd->right, threads * sizeof *right);
    emberq_device_free(crowd->buffers);
    for (emberq_u32 thread = 0; thread < threads; thread++) {
        emberq_u32 made = 0;

        for (emberq_u32 round = 0; round < crowd->rounds; round++)
            made += crowd_way(thread, round) != 0;
        assert_int_equal(right[thread], made);
        total += made;
    }
    free(right);
    return total;
}
