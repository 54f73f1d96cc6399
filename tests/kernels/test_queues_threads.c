/* Kernels against a real daemon, real ports and the library's own producers and consumers. */
#include <pthread.h>

#include "kernels/calls.h"

#define SMALL_RING 65536U
#define MAX_BODY 700U
#define HOST_SENDER 1000U /* above every thread of a kernel */
#define SENDERS (HOST_SENDER + 1)
#define MAX_SEQUENCE 4096U

/* A message is a label, and a body of a size and from a place in `pattern` that the label gives. */
struct label {
    uint32_t sender;
    uint32_t sequence;
};

struct shared {
    unsigned char pattern[2 * MAX_BODY];
    uint32_t failures;
    uint32_t received;
    uint32_t times[SENDERS][MAX_SEQUENCE / 32];
};

struct job {
    emberq_gpu port;
    struct shared *shared;
    uint32_t first;
    uint32_t count;
    uint32_t max_body;
    int ragged; /* threads send different numbers, from different branches */
};

static struct shared shared;
static struct job job;
static emberq *queue;
static uint32_t next_sequence[SENDERS];

EMBERQ_DEVICE_FN uint32_t body_size(struct label label, uint32_t max_body)
{
    return rig_hash(label.sender, label.sequence) % (max_body + 1);
}

EMBERQ_DEVICE_FN const unsigned char *body_of(const struct shared *from, struct label label)
{
    return from->pattern + rig_hash(label.sequence, label.sender) % MAX_BODY;
}

EMBERQ_DEVICE_FN uint32_t count_of(const struct job *of, uint32_t sender)
{
    return of->ragged ? rig_hash(sender, 7) % (of->count + 1) : of->count;
}

EMBERQ_DEVICE_FN int is_whole(const struct shared *from, const void *data, size_t size,
                              uint32_t max_body)
{
    struct label label = *(const struct label *)data;
    const unsigned char *body = (const unsigned char *)data + sizeof label;

    if (label.sender >= SENDERS || label.sequence >= MAX_SEQUENCE ||
        size != sizeof label + body_size(label, max_body))
        return 0;

    const unsigned char *expected = body_of(from, label);

    for (size_t i = 0; i < size - sizeof label; i++)
        if (body[i] != expected[i])
            return 0;
    return 1;
}

/* Notes an arrival, and counts a second one as a failure. */
EMBERQ_DEVICE_FN void note(struct shared *in, struct label label)
{
    uint32_t bit = 1U << label.sequence % 32;
    uint32_t *word = &in->times[label.sender][label.sequence / 32];
    int again = (emberq_atomic_or(word, bit, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE) & bit) != 0;

    emberq_atomic_add(again ? &in->failures : &in->received, 1, EMBERQ_RELAXED,
                      EMBERQ_SCOPE_DEVICE);
}

EMBERQ_KERNEL(produce, struct job, work)
{
    struct label label = {(uint32_t)emberq_grid_thread(), work.first};
    uint32_t end = work.first + count_of(&work, label.sender);
    int result = 0;

    for (; label.sequence < end && result == 0; label.sequence++) {
        const unsigned char *body = body_of(work.shared, label);
        uint32_t size = body_size(label, work.max_body);

        if (work.ragged && rig_hash(label.sender + 1, label.sequence) % 3 == 0) {
            struct {
                struct label label;
                unsigned char body[MAX_BODY];
            } on_stack;

            on_stack.label = label;
            memcpy(on_stack.body, body, size);
            result = emberq_gpu_push(work.port, &on_stack, sizeof label + size, PATIENCE);
        } else {
            result = emberq_gpu_push_gather(work.port, &label, sizeof label, body, size, PATIENCE);
        }
    }
    if (result < 0)
        emberq_atomic_add(&work.shared->failures, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

/* A thread hands every seventh message back once. */
EMBERQ_KERNEL(consume, struct job, work)
{
    emberq_gpu_message message;
    int result = 0;

    EMBERQ_FOR_EACH (work.port, &message, &result) {
        if (!message.data || !is_whole(work.shared, message.data, message.size, work.max_body))
            break;

        struct label label = *(const struct label *)message.data;

        if (label.sequence % 7 == 0 && message.deliveries == 1) {
            emberq_gpu_nack(work.port, &message);
        } else {
            note(work.shared, label);
            emberq_gpu_ack(work.port, &message);
        }
    }
    if (result != -EPIPE)
        emberq_atomic_add(&work.shared->failures, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

EMBERQ_KERNEL(produce_values, struct job, work)
{
    struct label label = {(uint32_t)emberq_grid_thread(), 0};

    for (; label.sequence < work.count; label.sequence++)
        if (emberq_gpu_push_value(work.port, &label, PATIENCE) < 0)
            return;
}

EMBERQ_KERNEL(consume_values, struct job, work)
{
    emberq_u64 lanes = emberq_wave_active();
    int result;

    do {
        struct label label;

        result = emberq_gpu_pop_value(work.port, &label, PATIENCE);
        if (result == 0)
            note(work.shared, label);
    } while (emberq_wave_ballot(lanes, result == 0 || result == -EAGAIN));
    if (result != -EPIPE)
        emberq_atomic_add(&work.shared->failures, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

/* Every third message takes the `continue`, and a lane leaves after its `count`th. */
EMBERQ_KERNEL(consume_some, struct job, work)
{
    emberq_gpu_message message;
    uint32_t handled = 0;
    int result;

    EMBERQ_FOR_EACH (work.port, &message, &result) {
        struct label label = *(const struct label *)message.data;

        if (label.sequence % 3 == 0 && message.deliveries == 1) {
            emberq_gpu_nack(work.port, &message);
            continue;
        }
        note(work.shared, label);
        emberq_gpu_ack(work.port, &message);
        if (++handled == work.count)
            break;
    }
    if (result != (handled == work.count ? 0 : -EPIPE))
        emberq_atomic_add(&work.shared->failures, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

static int set_up(void **state)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    (void)state;
    options.ring_size = SMALL_RING;
    options.flags = EMBERQ_FRESH;
    memset(&shared, 0, sizeof shared);
    memset(&job, 0, sizeof job);
    memset(next_sequence, 0, sizeof next_sequence);
    for (size_t i = 0; i < sizeof shared.pattern; i++)
        shared.pattern[i] = (unsigned char)rig_hash(i, 0);
    job.shared = (struct shared *)rig_upload(&shared, sizeof shared);

    /* These tests start kernels beside running ones, which lazy loading would hold up. */
    assert_done(EMBERQ_LOAD(produce));
    assert_done(EMBERQ_LOAD(consume));
    assert_done(EMBERQ_LOAD(produce_values));
    assert_done(EMBERQ_LOAD(consume_values));
    assert_done(EMBERQ_LOAD(make_calls));
    return emberq_create("q", &options) < 0 ? -1 : emberq_open(&queue, "q", NULL);
}

static int tear_down(void **state)
{
    (void)state;
    rig_collect(&shared, job.shared, sizeof shared);
    emberq_close(queue);
    assert_int_equal(shared.failures, 0);
    return 0;
}

static emberq_port *port_open(const char *name, int direction)
{
    emberq_port *port = NULL;

    assert_done(emberq_port_open(&port, name, direction, NULL) < 0 ? emberq_error() : NULL);
    return port;
}

/* Pops one message, which must be whole and its sender's next, and returns its size. */
static size_t pop_in_order(void)
{
    struct label buffer[1 + MAX_BODY / sizeof(struct label) + 1];
    size_t size = 0;

    assert_int_equal(emberq_pop(queue, buffer, sizeof buffer, &size, PATIENCE), 0);
    assert_true(is_whole(&shared, buffer, size, job.max_body));
    assert_int_equal(buffer[0].sequence, next_sequence[buffer[0].sender]++);
    return size;
}

static void assert_stream_has_ended(void)
{
    char byte;

    assert_int_equal(emberq_pop(queue, &byte, 1, NULL, PATIENCE), -EPIPE);
}

/* Returns the bytes that came. Far more than fits in the ring proves the kernel was running. */
static size_t send_and_receive(uint32_t blocks, uint32_t threads)
{
    emberq_port *port = port_open("q", EMBERQ_PUSH);
    size_t bytes = 0;

    job.port = emberq_port_gpu(port);
    assert_int_equal(emberq_seal(queue), 0);
    rig_start(produce, blocks, threads, &job);
    for (uint32_t sender = 0; sender < blocks * threads; sender++)
        for (uint32_t i = 0; i < count_of(&job, sender); i++)
            bytes += pop_in_order();
    rig_wait();
    emberq_port_close(port);
    assert_stream_has_ended();
    return bytes;
}

static void a_hundred_rings_from_more_threads_than_fit_keep_each_thread_s_order(void **state)
{
    (void)state;
    job.count = 30;
    job.max_body = 500;
    assert_true(send_and_receive(7, 128) > 100 * SMALL_RING);
}

static void divergent_lanes_partial_waves_and_mixed_sizes_lose_nothing(void **state)
{
    (void)state;
    job.count = 30;
    job.max_body = MAX_BODY;
    job.ragged = 1;
    assert_true(send_and_receive(9, 77) > 20 * SMALL_RING);
}

static void two_hundred_short_runs_wait_for_one_consumer(void **state)
{
    (void)state;
    job.count = 1;
    job.max_body = 20;
    for (job.first = 0; job.first < 200; job.first++) {
        emberq_port *port = port_open("q", EMBERQ_PUSH);

        job.port = emberq_port_gpu(port);
        rig_run(produce, 1, 3, &job);
        emberq_port_close(port);
    }
    assert_int_equal(emberq_seal(queue), 0);
    for (int i = 0; i < 3 * 200; i++) {
        struct label buffer[4];
        size_t size = 0;

        assert_int_equal(emberq_pop(queue, buffer, sizeof buffer, &size, 0), 0);
        assert_true(is_whole(&shared, buffer, size, job.max_body));
        note(&shared, buffer[0]);
    }
    assert_int_equal(shared.received, 3 * 200);
    assert_stream_has_ended();
}

static int push_from_host(emberq *handle, uint32_t sequence)
{
    struct label label = {HOST_SENDER, sequence};
    unsigned char message[sizeof label + MAX_BODY];
    uint32_t size = body_size(label, job.max_body);

    memcpy(message, &label, sizeof label);
    memcpy(message + sizeof label, body_of(&shared, label), size);
    return emberq_push(handle, message, sizeof label + size, PATIENCE);
}

static void *consume_on_host(void *result)
{
    struct label buffer[2 + MAX_BODY / sizeof(struct label)];
    emberq *handle = NULL;
    size_t size = 0;
    int status = emberq_open(&handle, "q", NULL);

    while (!status && !(status = emberq_pop(handle, buffer, sizeof buffer, &size, PATIENCE)) &&
           is_whole(&shared, buffer, size, job.max_body))
        note(&shared, buffer[0]);
    emberq_close(handle);
    *(int *)result = status;
    return NULL;
}

static void host_and_gpu_producers_and_consumers_share_each_message_once(void **state)
{
    static struct shared on_device;
    emberq_port *out = port_open("q", EMBERQ_PUSH);
    emberq_port *in = port_open("q", EMBERQ_POP);
    emberq_stream second;
    pthread_t consumer;
    int host_result = 0;

    (void)state;
    job.count = 40;
    job.max_body = 100;
    assert_done(emberq_stream_create(&second));
    job.port = emberq_port_gpu(in);
    assert_done(EMBERQ_LAUNCH(second, consume, 2, 50, &job));
    job.port = emberq_port_gpu(out);
    rig_start(produce, 4, 64, &job);

    /* The host's consumer joins late, so that the kernel's is sure of a share. */
    for (uint32_t i = 0; i < MAX_SEQUENCE; i++) {
        assert_int_equal(push_from_host(queue, i), 0);
        if (i == MAX_SEQUENCE / 2)
            assert_int_equal(pthread_create(&consumer, NULL, consume_on_host, &host_result), 0);
    }
    assert_int_equal(emberq_seal(queue), 0);
    rig_wait();
    emberq_port_finish(out);
    assert_done(emberq_stream_wait(second));
    pthread_join(consumer, NULL);
    emberq_stream_destroy(second);
    emberq_port_close(in);
    emberq_port_close(out);

    assert_int_equal(host_result, -EPIPE);
    assert_done(emberq_stream_copy(stream, &on_device, job.shared, sizeof on_device));
    assert_true(on_device.received > 0 && shared.failures == 0);
    assert_int_equal(on_device.received + shared.received, 4 * 64 * 40 + MAX_SEQUENCE);
    for (uint32_t sender = 0; sender < SENDERS; sender++)
        for (uint32_t i = 0; i < MAX_SEQUENCE / 32; i++)
            assert_int_equal(on_device.times[sender][i] & shared.times[sender][i], 0);
}

static uint32_t received_on_device(void)
{
    uint32_t received = 0;

    assert_done(emberq_stream_copy(stream, &received, &job.shared->received, sizeof received));
    return received;
}

static void values_pass_from_one_kernel_to_another_once_each(void **state)
{
    emberq_port *out = port_open("q", EMBERQ_PUSH);
    emberq_port *in = port_open("q", EMBERQ_POP);
    uint32_t blocks = device.is_gpu ? 10 : 2;
    emberq_stream second;

    (void)state;
    job.count = device.is_gpu ? MAX_SEQUENCE : 100;
    assert_done(emberq_stream_create(&second));
    job.port = emberq_port_gpu(in);
    assert_done(EMBERQ_LAUNCH(second, consume_values, 2 * blocks, 100, &job));
    job.port = emberq_port_gpu(out);
    rig_run(produce_values, blocks, 100, &job);
    assert_int_equal(emberq_port_seal(out), 0);
    emberq_port_finish(out);
    assert_done(emberq_stream_wait(second));
    assert_int_equal(received_on_device(), blocks * 100 * job.count);
    emberq_stream_destroy(second);
    emberq_port_close(in);
    emberq_port_close(out);
}

/* The lanes have room for 1,024 messages, so some leave by `break` and some see the end. */
static void a_loop_handles_its_last_messages_whatever_its_lanes_skip_or_leave(void **state)
{
    emberq_port *port = port_open("q", EMBERQ_POP);

    (void)state;
    job.port = emberq_port_gpu(port);
    job.count = 16;
    rig_start(consume_some, 1, 64, &job);
    for (uint32_t i = 0; i < 1000; i++) {
        assert_int_equal(push_from_host(queue, i), 0);
        if (i < 5)
            assert_int_equal(emberq_wait_empty(queue, PATIENCE), 0);
    }
    assert_int_equal(emberq_seal(queue), 0);
    assert_int_equal(received_on_device(), 1000);
    emberq_port_close(port);
    assert_stream_has_ended();
}

static void one_message_for_64_waiting_lanes_is_handled_at_once(void **state)
{
    emberq_port *port = port_open("q", EMBERQ_POP);

    (void)state;
    calls_prepare(ACK, emberq_port_gpu(port), 0, 2 * PATIENCE);
    calls_start(64);
    assert_int_equal(emberq_push(queue, "x", 1, 0), 0);
    assert_int_equal(emberq_wait_empty(queue, PATIENCE), 0);
    emberq_port_stop(port);
    calls_finish();
    assert_int_equal(calls_with(0), 1);
    assert_int_equal(calls_with(-EAGAIN), device.wave_width - 1);
    assert_int_equal(calls_with(-ECANCELED), 64 - device.wave_width);
    emberq_port_close(port);
}

static int runtime_calls;

static const char *counted_allocate(void *context, int index, size_t size, uint64_t *address)
{
    runtime_calls++;
    return emberq_runtime_allocate(context, index, size, address);
}

static void counted_release(void *context, uint64_t address)
{
    runtime_calls++;
    emberq_runtime_release(context, address);
}

static const char *counted_map(void *context, int index, void *memory, size_t size,
                               uint64_t *address)
{
    runtime_calls++;
    return emberq_runtime_map(context, index, memory, size, address);
}

static void counted_unmap(void *context, void *memory)
{
    runtime_calls++;
    emberq_runtime_unmap(context, memory);
}

static void stop_seal_and_delete_end_a_waiting_kernel_without_the_runtime(void **state)
{
    static const emberq_runtime counted = {
        sizeof counted,  EMBERQ_LAYOUT_VERSION, NULL,          counted_allocate,
        counted_release, counted_map,           counted_unmap, NULL};
    static const int endings[] = {-ECANCELED, -EPIPE, -EIDRM};

    (void)state;
    for (size_t i = 0; i < COUNT(endings); i++) {
        emberq_port *port = NULL;
        const char *name = endings[i] == -EIDRM ? "doomed" : "q";

        assert_int_equal(emberq_port_open_with(&port, name, EMBERQ_POP, NULL, &counted), 0);
        calls_prepare(ACK, emberq_port_gpu(port), 0, PATIENCE);
        runtime_calls = 0;
        calls_start(100);
        if (endings[i] == -ECANCELED)
            emberq_port_stop(port);
        else
            assert_int_equal(endings[i] == -EPIPE ? emberq_seal(queue) : emberq_delete(name, NULL),
                             0);
        calls_finish();
        emberq_port_finish(port);
        assert_int_equal(calls_with(endings[i]), 100);
        assert_int_equal(runtime_calls, 0);
        emberq_port_close(port);
        assert_true(runtime_calls > 0);
    }
}

static void stopping_a_port_ends_a_push_to_a_full_ring(void **state)
{
    emberq_port *port = port_open("q", EMBERQ_PUSH);

    (void)state;
    calls_prepare(PUSH, emberq_port_gpu(port), CALL_BYTES - 16, 0);
    calls_run(100);
    assert_int_equal(calls_with(0), SMALL_RING / CALL_BYTES);
    calls_prepare(PUSH, emberq_port_gpu(port), 1, PATIENCE);
    calls_start(100);
    emberq_port_stop(port);
    calls_finish();
    assert_int_equal(calls_with(-ECANCELED), 100);
    emberq_port_close(port);
}

static void one_port_s_stream_ends_while_another_s_kernel_runs(void **state)
{
    emberq_port *brief = port_open("q", EMBERQ_PUSH);
    emberq_port *lasting = port_open("idle", EMBERQ_POP);
    emberq_stream second;

    (void)state;
    assert_done(emberq_stream_create(&second));
    calls_prepare(ACK, emberq_port_gpu(lasting), 0, 2 * PATIENCE);
    calls_start(1);

    job.port = emberq_port_gpu(brief);
    job.count = 5;
    assert_done(EMBERQ_LAUNCH(second, produce, 1, 10, &job));
    assert_done(emberq_stream_wait(second));
    emberq_port_finish(brief);
    assert_int_equal(emberq_seal(queue), 0);
    for (int i = 0; i < 50; i++)
        pop_in_order();
    assert_stream_has_ended();

    emberq_port_stop(lasting);
    calls_finish();
    assert_int_equal(calls[0].result, -ECANCELED);
    emberq_stream_destroy(second);
    emberq_port_close(brief);
    emberq_port_close(lasting);
}

static void what_a_kernel_cannot_take_or_does_not_settle_stays_queued(void **state)
{
    emberq_port *port = port_open("q", EMBERQ_POP);
    emberq_message message;

    (void)state;
    assert_int_equal(emberq_push(queue, "too large", 9, 0), 0);
    calls_prepare(POP, emberq_port_gpu(port), 8, PATIENCE);
    calls_run(1);
    assert_true(calls[0].result == -EMSGSIZE && calls[0].size == 9);

    calls_prepare(NACK, emberq_port_gpu(port), 0, PATIENCE);
    calls_run(1);
    assert_int_equal(calls[0].deliveries, 1);
    calls_prepare(HOLD, emberq_port_gpu(port), 0, PATIENCE);
    calls_run(1);
    assert_int_equal(calls[0].deliveries, 2);

    /* The stream cannot end while the kernel holds that message, so it is told to come back. */
    assert_int_equal(emberq_seal(queue), 0);
    calls_run(1);
    assert_int_equal(calls[0].result, -EAGAIN);

    emberq_port_close(port);
    assert_int_equal(emberq_acquire(queue, &message, PATIENCE), 0);
    assert_memory_equal(message.data, "too large", 9);
    assert_int_equal(message.deliveries, 3);
}

static void a_device_that_is_not_there_is_refused(void **state)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_port *port = NULL;

    (void)state;
    options.device = EMBERQ_DEVICE(999);
    assert_int_equal(emberq_port_open(&port, "q", EMBERQ_PUSH, &options), -ENODEV);
    options.device = EMBERQ_DEVICE(0);
    assert_int_equal(emberq_port_open(&port, "q", EMBERQ_PUSH, &options), 0);
    emberq_port_close(port);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_hundred_rings_from_more_threads_than_fit_keep_each_thread_s_order),
        TEST(divergent_lanes_partial_waves_and_mixed_sizes_lose_nothing),
        TEST(two_hundred_short_runs_wait_for_one_consumer),
        TEST(host_and_gpu_producers_and_consumers_share_each_message_once),
        TEST(values_pass_from_one_kernel_to_another_once_each),
        TEST(a_loop_handles_its_last_messages_whatever_its_lanes_skip_or_leave),
        TEST(one_message_for_64_waiting_lanes_is_handled_at_once),
        TEST(stop_seal_and_delete_end_a_waiting_kernel_without_the_runtime),
        TEST(stopping_a_port_ends_a_push_to_a_full_ring),
        TEST(one_port_s_stream_ends_while_another_s_kernel_runs),
        TEST(what_a_kernel_cannot_take_or_does_not_settle_stays_queued),
        TEST(a_device_that_is_not_there_is_refused),
    };

    return rig_main(tests, COUNT(tests), 1);
}
