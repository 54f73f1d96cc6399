/* Kernels that call, with servers on the host; and kernels that serve. */
#include "kernels/asking.h"

static void many_threads_each_get_their_own_reply(void **state)
{
    emberq_u32 threads = device.is_gpu ? 16384 : 2048;
    emberq *second = open_calls("r");
    struct server servers[3];

    (void)state;

    /* One port has more slots than its ring has room for, and the other fewer than a wave has. */
    emberq_port *ports[2] = {port_open("q", EMBERQ_CALL, 0), port_open("r", EMBERQ_CALL, 7)};
    struct crowd crowd = crowd_prepare(ports[0], ports[1], threads, 2);
    uint64_t served = 0;

    for (int i = 0; i < 3; i++)
        server_start(&servers[i], i < 2 ? "q" : "r");
    rig_run(crowd_calls, threads / 128, 128, &crowd);
    for (int i = 0; i < 3; i++)
        served += server_stop(&servers[i]);
    assert_int_equal(crowd_collect(&crowd, threads), served);
    emberq_port_close(ports[0]);
    emberq_port_close(ports[1]);
    emberq_close(second);
}

/* One call for each thread, with an order that the test gives. */

#define ASKERS 96U

struct outcome {
    int result;
    emberq_u32 size;
    int is_right;
};

struct asking {
    emberq_gpu port;
    struct order order;  /* each thread adds its index to the seed */
    emberq_u32 capacity; /* 0 for a value of 16 bytes */
    emberq_i64 timeout;
    unsigned char *buffers;
    struct outcome *outcomes;
};

static struct asking asking;
static struct outcome outcomes[ASKERS];

EMBERQ_KERNEL(ask, struct asking, job)
{
    emberq_u64 me = emberq_grid_thread();
    unsigned char *buffer = job.buffers + me * 2 * MAX_REPLY;
    struct outcome *outcome = &job.outcomes[me];
    struct order order = job.order;

    order.seed += me;
    request_write(buffer, order);
    outcome->result = job.capacity ? emberq_gpu_call(job.port, buffer, order.size, buffer,
                                                     job.capacity, &outcome->size, job.timeout)
                                   : emberq_gpu_call(job.port, &order, sizeof order, buffer, 16,
                                                     &outcome->size, job.timeout);
    outcome->is_right = outcome->result ? pattern_is(buffer, order.seed, 16, order.size) &&
                                              ((const struct order *)buffer)->seed == order.seed
                                        : pattern_is(buffer, ~order.seed, 0, outcome->size);
}

static void ask_start(emberq_port *port, emberq_u32 threads, emberq_u32 reply_size,
                      emberq_u32 capacity, emberq_i64 timeout)
{
    asking.port = emberq_port_gpu(port);
    asking.order.seed += ASKERS;
    asking.order.size = asking.order.size ? asking.order.size : 16;
    asking.order.reply_size = reply_size;
    asking.capacity = capacity;
    asking.timeout = timeout;
    asking.buffers = (unsigned char *)rig_allocate(ASKERS * 2UL * MAX_REPLY);
    asking.outcomes = (struct outcome *)rig_allocate(sizeof outcomes);
    rig_start(ask, 1, threads, &asking);
}

/* After an error, the buffer must be as it was. */
static void ask_expect(emberq_u32 threads, int result, emberq_u32 size)
{
    rig_collect(outcomes, asking.outcomes, sizeof outcomes);
    emberq_device_free(asking.buffers);
    asking.order.size = 0;
    for (emberq_u32 i = 0; i < threads; i++) {
        assert_int_equal(outcomes[i].result, result);
        assert_int_equal(outcomes[i].size, size);
        assert_true(outcomes[i].is_right);
    }
}

static void serve_one(void)
{
    emberq_message request;

    assert_int_equal(emberq_acquire(queue, &request, PATIENCE), 0);
    assert_int_equal(serve(queue, &request), 0);
}

static void a_call_that_fails_says_why_and_frees_its_slot(void **state)
{
    static const struct {
        emberq_u32 reply_size, capacity;
        int result;
    } cases[] = {
        {17, 0, -EMSGSIZE},           {MAX_REPLY, 0, -EMSGSIZE},
        {GIVE_UP, 0, -ECONNABORTED},  {16, 0, 0},
        {40, 39, -EMSGSIZE},          {MAX_REPLY + 1, 2 * MAX_REPLY, -EMSGSIZE},
        {GIVE_UP, 64, -ECONNABORTED}, {MAX_REPLY, MAX_REPLY, 0},
    };
    emberq_port *port = port_open("q", EMBERQ_CALL, 2);

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        ask_start(port, 3, cases[i].reply_size, cases[i].capacity, PATIENCE);
        for (int served = 0; served < 3; served++)
            serve_one();
        ask_expect(3, cases[i].result, cases[i].reply_size == GIVE_UP ? 0 : cases[i].reply_size);
    }
    asking.order.size = MAX_REQUEST + 1;
    ask_start(port, 1, 0, 16, PATIENCE);
    ask_expect(1, -EMSGSIZE, 0);

    ask_start(port, 2, 16, 0, PATIENCE);
    wait_until(stats_now().calls == 2);
    assert_int_equal(emberq_purge("q", NULL, NULL), 0);
    ask_expect(2, -ECONNABORTED, 0);
    emberq_port_close(port);
}

static void a_late_reply_reaches_no_later_call(void **state)
{
    emberq_port *port = port_open("q", EMBERQ_CALL, 2);
    emberq_message late[2];

    (void)state;
    for (emberq_u32 capacity = 0; capacity <= 200; capacity += 200) {
        emberq_u32 size = capacity ? capacity : 16;

        ask_start(port, 2, size, capacity, MILLISECOND);
        ask_expect(2, -ETIMEDOUT, 0);
        for (int i = 0; i < 2; i++)
            assert_int_equal(emberq_acquire(queue, &late[i], PATIENCE), 0);
        assert_int_equal(emberq_keep(queue, late, 2), 0);

        /* Both slots are owed, so this call is never sent. */
        ask_start(port, 1, size, capacity, 0);
        ask_expect(1, -EAGAIN, 0);
        assert_int_equal(stats_now().calls, 2);

        /* One old request stays unanswered, and holds up nothing but its own slot. */
        ask_start(port, 5, size, capacity, PATIENCE);
        assert_int_equal(serve(queue, &late[0]), 0);
        for (int served = 0; served < 5; served++)
            serve_one();
        ask_expect(5, 0, size);
        assert_int_equal(serve(queue, &late[1]), 0);
    }
    emberq_port_close(port);
}

/* Makes a call that is served, and returns in how many rounds it sought a slot. */
static emberq_u64 rounds_of_a_call(emberq_port *port)
{
    const struct emberq_port_state *shared =
        (const struct emberq_port_state *)emberq_port_gpu(port).state;
    emberq_u64 before = 0, after = 0;

    assert_done(emberq_stream_copy(stream, &before, &shared->next_slot, sizeof before));
    ask_start(port, 1, 16, 0, PATIENCE);
    serve_one();
    ask_expect(1, 0, 16);
    assert_done(emberq_stream_copy(stream, &after, &shared->next_slot, sizeof after));
    return after - before;
}

static void once_a_call_has_gone_without_a_slot_the_next_stands_back(void **state)
{
    emberq_port *port = port_open("q", EMBERQ_CALL, 1);

    (void)state;
    assert_int_equal(rounds_of_a_call(port), 1);
    ask_start(port, 2, 16, 0, 0);
    ask_expect(2, -EAGAIN, 0);
    serve_one();
    assert_int_equal(rounds_of_a_call(port), EMBERQ_PAUSES_TILL_LATE + 1);
    rounds_of_a_call(port); /* the first that finds a slot free, and not owed */
    assert_int_equal(rounds_of_a_call(port), 1);
    emberq_port_close(port);
}

/* What a poll sees if its loads pass each other: the stamp of a reply, and bytes from before. */
EMBERQ_KERNEL(stamp_first_slot, emberq_gpu, port)
{
    emberq_atomic_store(&emberq_box_of(port.arena, 0).chunks->high, EMBERQ_ANSWER_STAMP(1, 16),
                        EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM);
}

static void a_reply_that_is_half_there_is_not_taken(void **state)
{
    emberq_port *port = port_open("q", EMBERQ_CALL, 1);
    emberq_gpu gpu = emberq_port_gpu(port);

    (void)state;
    rig_run(stamp_first_slot, 1, 1, &gpu);
    ask_start(port, 1, 16, 0, MILLISECOND);
    ask_expect(1, -ETIMEDOUT, 0);
    emberq_port_close(port);
}

/* Some of the threads have sent their requests, and the others wait for slots. */
static void waiting_calls_end_with_the_port_or_the_queue(void **state)
{
    (void)state;
    for (int deletes = 0; deletes < 2; deletes++) {
        emberq_port *port = port_open("q", EMBERQ_CALL, 16);

        ask_start(port, ASKERS, 16, 0, PATIENCE);
        wait_until(stats_now().calls == 16);
        if (deletes)
            assert_int_equal(emberq_delete("q", NULL), 0);
        else
            emberq_port_stop(port);
        ask_expect(ASKERS, deletes ? -EIDRM : -ECANCELED, 0);
        emberq_port_close(port);
    }
}

static void a_port_that_closes_leaves_nothing(void **state)
{
    uint64_t memory = stats_now().memory;
    emberq_port *port = port_open("q", EMBERQ_CALL, 0);
    emberq_message request;

    (void)state;
    ask_start(port, 40, 16, 0, MILLISECOND);
    ask_expect(40, -ETIMEDOUT, 0);
    assert_int_equal(stats_now().inboxes, 1);
    assert_int_equal(emberq_acquire(queue, &request, PATIENCE), 0);
    emberq_port_close(port);
    assert_int_equal(serve(queue, &request), 0);
    wait_until(stats_now().memory == memory);
    assert_int_equal(stats_now().inboxes, 0);
    assert_int_equal(stats_now().messages, 0);
}

static void a_port_of_the_wrong_kind_is_refused(void **state)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_port *port = NULL;

    (void)state;
    assert_int_equal(emberq_port_open(&port, "q", EMBERQ_PUSH, NULL), -EPROTOTYPE);
    options.max_reply = (1UL << 30) + 1;
    assert_int_equal(emberq_port_open(&port, "q", EMBERQ_CALL, &options), -EINVAL);
    assert_mentions(emberq_error(), "max_reply");

    emberq_port *pushing = port_open("plain", EMBERQ_PUSH, 0);

    assert_int_equal(emberq_port_open(&port, "plain", EMBERQ_CALL, NULL), -EPROTOTYPE);
    assert_mentions(emberq_error(), "--calls");
    ask_start(pushing, 1, 16, 0, PATIENCE);
    ask_expect(1, -EINVAL, 0);
    ask_start(NULL, 1, 16, 0, PATIENCE);
    ask_expect(1, -EPROTO, 0);
    emberq_port_close(pushing);
}

/* Kernels that serve */

struct serving {
    emberq_gpu port;
    unsigned char *buffers;
    int *refusal; /* of the last reply that failed */
};

/* It hands some requests back once, and gives up those whose replies fail. */
EMBERQ_KERNEL(answer, struct serving, job)
{
    emberq_gpu_message request;
    unsigned char local[100];
    int result;

    EMBERQ_FOR_EACH (job.port, &request, &result) {
        struct order order = request_read(request.data, request.size);
        unsigned char *reply =
            order.reply_size <= sizeof local && order.seed % 3
                ? local
                : job.buffers + emberq_grid_thread() * CROWD_BYTES + order.seed % 9;
        int failure = order.reply_size == GIVE_UP;

        if (order.seed % 7 == 0 && request.deliveries == 1) {
            emberq_gpu_nack(job.port, &request);
            continue;
        }
        if (!failure) {
            pattern_write(reply, ~order.seed, 0, order.reply_size);
            failure = order.reply_size == 20
                          ? emberq_gpu_reply(job.port, &request, reply, 20, PATIENCE)
                          : emberq_gpu_reply(job.port, &request, reply, order.reply_size, PATIENCE);
        }
        if (failure < 0)
            *job.refusal = failure;
        if (failure)
            emberq_gpu_ack(job.port, &request);
    }
}

static struct serving serving;
static emberq_stream serving_stream;

static void serving_start(emberq_gpu port)
{
    serving.port = port;
    serving.buffers = (unsigned char *)rig_allocate(64UL * CROWD_BYTES);
    serving.refusal = (int *)rig_allocate(sizeof(int));
    assert_done(emberq_stream_create(&serving_stream));
    assert_done(EMBERQ_LAUNCH(serving_stream, answer, 1, 64, &serving));
}

/* Returns the last refusal. */
static int serving_stop(emberq_port *port)
{
    int refusal = 0;

    emberq_port_stop(port);
    assert_done(emberq_stream_wait(serving_stream));
    emberq_stream_destroy(serving_stream);
    rig_collect(&refusal, serving.refusal, sizeof refusal);
    emberq_device_free(serving.buffers);
    return refusal;
}

static int host_call(struct order order)
{
    unsigned char bytes[MAX_REPLY + 1];
    size_t size;

    request_write(bytes, order);

    int result = emberq_call(queue, bytes, order.size, bytes, sizeof bytes, &size, PATIENCE);

    assert_int_equal(size, result ? 0 : order.reply_size);
    assert_true(pattern_is(bytes, ~order.seed, 0, (emberq_u32)size));
    return result;
}

static void a_kernel_answers_the_host(void **state)
{
    static const emberq_u32 sizes[] = {0, 1, 16, 20, 48, 49, 100, 333, MAX_REPLY};
    emberq_port *port = port_open("q", EMBERQ_POP, 4);

    (void)state;
    serving_start(emberq_port_gpu(port));
    for (emberq_u32 i = 0; i < 3 * COUNT(sizes); i++) {
        struct order order = {i, i % 4 ? 16 + 11 * (i % 5) : MAX_REQUEST, sizes[i / 3]};

        assert_int_equal(host_call(order), 0);
    }

    /* These come to slots in which earlier replies still lie. */
    struct order given_up = {1, 16, GIVE_UP}, too_large = {1, 16, MAX_REPLY + 1};

    assert_int_equal(host_call(given_up), -ECONNABORTED);
    assert_int_equal(host_call(too_large), -ECONNABORTED);
    assert_int_equal(serving_stop(port), -EMSGSIZE);
    emberq_port_close(port);
}

static void a_kernel_answers_a_kernel(void **state)
{
    emberq_port *calling = port_open("q", EMBERQ_CALL, 64);
    emberq_port *port = port_open("q", EMBERQ_POP, 0);
    struct crowd crowd = crowd_prepare(calling, calling, 256, 2);

    (void)state;
    assert_done(EMBERQ_LOAD(crowd_calls));
    serving_start(emberq_port_gpu(port));
    rig_run(crowd_calls, 4, 64, &crowd);
    assert_int_equal(serving_stop(port), 0);
    emberq_port_close(port);
    emberq_port_close(calling);
    assert_int_equal(crowd_collect(&crowd, 256), stats_now().popped);
}

struct single {
    emberq_gpu port;
    int pops;
    emberq_gpu_message *request;
    struct outcome *outcome;
};

EMBERQ_KERNEL(take_one, struct single, job)
{
    struct order order = {0, 0, 0};

    if (job.pops)
        emberq_gpu_pop_value(job.port, &order, PATIENCE);
    else if (emberq_gpu_acquire(job.port, job.request, PATIENCE) == 0)
        order = request_read(job.request->data, job.request->size);
    job.outcome->size = order.reply_size;
}

EMBERQ_KERNEL(reply_to_one, struct single, job)
{
    job.outcome->result = emberq_gpu_reply(job.port, job.request, "answer", 6, 0);
}

/* Takes an order for 6 bytes, stops `stopped` if there is one, and returns what came of a reply. */
static int take_and_reply(emberq_gpu port, int pops, emberq_port *stopped)
{
    struct single job = {port, pops, (emberq_gpu_message *)rig_allocate(sizeof *job.request),
                         (struct outcome *)rig_allocate(sizeof *job.outcome)};

    rig_run(take_one, 1, 1, &job);
    emberq_port_stop(stopped);
    rig_start(reply_to_one, 1, 1, &job);
    rig_collect(outcomes, job.outcome, sizeof *job.outcome);
    emberq_device_free(job.request);
    assert_int_equal(outcomes[0].size, 6);
    return outcomes[0].result;
}

static void a_pop_aborts_and_a_reply_needs_a_request(void **state)
{
    struct order order = {0, sizeof order, 6};
    emberq_port *port = port_open("q", EMBERQ_POP, 0);
    emberq_gpu without_cells = emberq_port_gpu(port);
    emberq *plain = NULL;

    (void)state;
    without_cells.salt &= EMBERQ_EXTRA_FLAGS;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(emberq_call(queue, &order, sizeof order, NULL, 0, NULL, 0), -EAGAIN);
        assert_int_equal(take_and_reply(i ? without_cells : emberq_port_gpu(port), 1, NULL),
                         -EINVAL);
        assert_int_equal(emberq_resume_call(queue, NULL, 0, NULL, PATIENCE), -ECONNABORTED);
    }
    emberq_port_close(port);

    assert_int_equal(emberq_open(&plain, "plain", NULL), 0);
    assert_int_equal(emberq_push_value(plain, &order, 0), 0);
    port = port_open("plain", EMBERQ_POP, 0);
    assert_int_equal(take_and_reply(emberq_port_gpu(port), 0, NULL), -EPROTOTYPE);
    emberq_port_close(port);
    assert_int_equal(emberq_pop_value(plain, &order, 0), 0);
    emberq_close(plain);
}

static void a_reply_from_a_stopped_port_is_passed_on_when_it_finishes(void **state)
{
    struct order order = {0, sizeof order, 6};
    emberq_port *port = port_open("q", EMBERQ_POP, 0);
    char reply[8] = "";

    (void)state;
    assert_int_equal(emberq_call(queue, &order, sizeof order, reply, 7, NULL, 0), -EAGAIN);
    assert_int_equal(take_and_reply(emberq_port_gpu(port), 0, port), 0);
    emberq_port_close(port);
    assert_int_equal(emberq_resume_call(queue, reply, 7, NULL, 0), 0);
    assert_string_equal(reply, "answer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(many_threads_each_get_their_own_reply),
        TEST(a_call_that_fails_says_why_and_frees_its_slot),
        TEST(a_late_reply_reaches_no_later_call),
        TEST(once_a_call_has_gone_without_a_slot_the_next_stands_back),
        TEST(a_reply_that_is_half_there_is_not_taken),
        TEST(waiting_calls_end_with_the_port_or_the_queue),
        TEST(a_port_that_closes_leaves_nothing),
        TEST(a_port_of_the_wrong_kind_is_refused),
        TEST(a_kernel_answers_the_host),
        TEST(a_kernel_answers_a_kernel),
        TEST(a_pop_aborts_and_a_reply_needs_a_request),
        TEST(a_reply_from_a_stopped_port_is_passed_on_when_it_finishes),
    };

    return rig_main(tests, COUNT(tests), 1);
}
