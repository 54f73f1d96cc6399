/* What ports do for their kernels: sealing, polling busily, and sharing a queue with another. */
#include "kernels/calls.h"

#define TASKS 40U
#define FAIR_PART (TASKS / 3)

static emberq *queue;

static int set_up(void **state)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    (void)state;
    options.flags = EMBERQ_FRESH;
    options.ring_size = 65536;
    return emberq_create("q", &options) < 0 ? -1 : emberq_open(&queue, "q", NULL);
}

static int tear_down(void **state)
{
    (void)state;
    emberq_close(queue);
    return 0;
}

static emberq_port *port_open(int direction, uint32_t flags)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_options of_queue = EMBERQ_OPTIONS_INIT;
    emberq_port *port = NULL;

    of_queue.flags = flags;
    options.queue = &of_queue;
    assert_done(emberq_port_open(&port, "q", direction, &options) < 0 ? emberq_error() : NULL);
    return port;
}

/* One thread's call. Its outcome is in calls[0]. */
static int call_once(enum verb verb, emberq_port *port, emberq_i64 timeout)
{
    calls_prepare(verb, emberq_port_gpu(port), 1, timeout);
    calls_run(1);
    return calls[0].result;
}

static void a_port_that_has_sealed_pushes_on_and_its_end_reaches_a_kernel(void **state)
{
    (void)state;
    for (uint32_t flags = 0; flags <= EMBERQ_BUSY_POLL; flags += EMBERQ_BUSY_POLL) {
        emberq_port *out = port_open(EMBERQ_PUSH, flags);
        emberq_port *in = port_open(EMBERQ_POP, flags);

        assert_int_equal(emberq_port_seal(out), 0);
        assert_int_equal(call_once(POP, in, MILLISECOND), -ETIMEDOUT);
        assert_int_equal(call_once(PUSH, out, PATIENCE), 0);
        assert_int_equal(call_once(POP, in, PATIENCE), 0);
        assert_int_equal(emberq_wait_empty(queue, PATIENCE), 0);
        emberq_port_finish(out);
        assert_int_equal(call_once(POP, in, PATIENCE), -EPIPE);
        emberq_port_close(in);
        emberq_port_close(out);
        assert_int_equal(tear_down(state) || set_up(state), 0);
    }
}

/* What the lighter of the ports holds, once they hold all the tasks between them; else 0. */
static uint64_t lighter_load(void)
{
    emberq_stats *stats = NULL;
    uint64_t least = TASKS;
    uint64_t total = 0;

    assert_int_equal(emberq_stat(&stats, "q", NULL), 0);
    for (const emberq_client *client = stats->clients; client; client = client->next) {
        if (client->gpu && client->held < least)
            least = client->held;
        total += client->held;
    }
    emberq_stats_free(stats);
    return total == TASKS ? least : 0;
}

/* A task that is refused stays with its port, so only a recall can move one. */
static int is_split_fairly(emberq_port *const *ports)
{
    if (lighter_load() >= FAIR_PART)
        return 1;
    call_once(NACK, ports[0], 0);
    call_once(NACK, ports[1], 0);
    return 0;
}

/* Has the port's kernel acquire a task, if there is one, which must be new. */
static uint32_t acquire_task(emberq_port *port, uint32_t *seen)
{
    if (call_once(HOLD, port, 0) < 0)
        return 0;
    assert_uint_in_range(calls[0].bytes[0], 0, TASKS - 1);
    assert_int_equal(seen[calls[0].bytes[0]]++, 0);
    return 1;
}

static void share_slow_tasks(int tasks_come_first)
{
    emberq_port *ports[2] = {port_open(EMBERQ_POP, 0), NULL};
    uint32_t counts[2] = {0, 0};
    uint32_t seen[TASKS] = {0};

    if (!tasks_come_first)
        ports[1] = port_open(EMBERQ_POP, 0);
    for (unsigned char task = 0; task < TASKS; task++)
        assert_int_equal(emberq_push(queue, &task, 1, 0), 0);
    if (tasks_come_first) {
        wait_until(lighter_load() == TASKS);
        ports[1] = port_open(EMBERQ_POP, 0);
    }
    wait_until(is_split_fairly(ports));
    wait_until((counts[0] += acquire_task(ports[0], seen)) +
                   (counts[1] += acquire_task(ports[1], seen)) ==
               TASKS);
    assert_uint_in_range(counts[0], FAIR_PART, TASKS - FAIR_PART);
    emberq_port_close(ports[0]);
    emberq_port_close(ports[1]);
}

static void two_open_ports_each_get_a_fair_part(void **state)
{
    (void)state;
    share_slow_tasks(0);
}

static void a_port_that_opens_after_the_tasks_gets_a_fair_part(void **state)
{
    (void)state;
    share_slow_tasks(1);
}

static char *last_mapped;
static emberq_port *idle;

static const char *note_and_map(void *context, int index, void *memory, size_t size,
                                uint64_t *address)
{
    last_mapped = (char *)memory;
    return emberq_runtime_map(context, index, memory, size, address);
}

/* Unregistering waits for every kernel, and nothing before it may. */
static void stop_and_unmap(void *context, void *memory)
{
    emberq_port_stop(idle);
    emberq_runtime_unmap(context, memory);
}

static const char *fail_to_download(void *context, uint64_t address, void *to, size_t size)
{
    (void)context, (void)address, (void)to, (void)size;
    return "it is unplugged";
}

/*
 * Pushes 32 messages, and puts a stamp where no kernel has been. A port that comes across it takes
 * it for a push that was cut off, and then the next port does not carry on in that ring. Another
 * kernel runs meanwhile.
 */
static int reads_the_whole_ring(const emberq_runtime *runtime, int finishes_first)
{
    emberq_port *port = NULL;

    assert_int_equal(emberq_port_open(&idle, "idle", EMBERQ_POP, NULL), 0);
    assert_int_equal(emberq_port_open_with(&port, "q", EMBERQ_PUSH, NULL, runtime), 0);

    emberq_gpu gpu = emberq_port_gpu(port);
    uint64_t far = gpu.base + EMBERQ_POSITION(gpu.size - 16);

    calls_prepare(PUSH, gpu, 1, PATIENCE);
    calls_run(32);
    *(uint64_t *)(last_mapped + EMBERQ_BYTES(far) % gpu.size) = far ^ gpu.salt ^ EMBERQ_STAMP_INNER;
    calls_prepare(POP, emberq_port_gpu(idle), 1, PATIENCE);
    calls_start(1);
    if (finishes_first)
        emberq_port_finish(port);
    emberq_port_close(port);
    calls_finish();
    assert_int_equal(calls[0].result, -ECANCELED);
    emberq_port_close(idle);

    uint64_t dropped = 0;

    port = port_open(EMBERQ_PUSH, 0);

    int has_carried_on = emberq_port_gpu(port).salt == gpu.salt;

    emberq_port_close(port);
    assert_int_equal(emberq_purge("q", NULL, &dropped), 0);
    assert_int_equal(dropped, 32);
    return !has_carried_on;
}

static void closing_reads_only_what_was_reserved_if_the_runtime_can_tell(void **state)
{
    emberq_runtime runtime = {sizeof runtime,          EMBERQ_LAYOUT_VERSION,  NULL,
                              emberq_runtime_allocate, emberq_runtime_release, note_and_map,
                              stop_and_unmap,          emberq_runtime_download};

    (void)state;
    assert_false(reads_the_whole_ring(&runtime, 0));
    assert_true(reads_the_whole_ring(&runtime, 1)); /* finishing calls no runtime */
    runtime.size = offsetof(emberq_runtime, download);
    assert_true(reads_the_whole_ring(&runtime, 0));
    runtime.size = sizeof runtime;
    runtime.download = fail_to_download;
    assert_true(reads_the_whole_ring(&runtime, 0));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_port_that_has_sealed_pushes_on_and_its_end_reaches_a_kernel),
        TEST(two_open_ports_each_get_a_fair_part),
        TEST(a_port_that_opens_after_the_tasks_gets_a_fair_part),
        TEST(closing_reads_only_what_was_reserved_if_the_runtime_can_tell),
    };

    return rig_main(tests, COUNT(tests), 1);
}
