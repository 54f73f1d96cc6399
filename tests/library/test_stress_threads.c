/* Many threads on a small ring, each with another way to push or to take: exactly once, whole. */
#include <pthread.h>

#include "checks.h"

enum {
    PRODUCERS = 4,
    CONSUMERS = 5,
    EACH = 20000,
    BATCH = 7,
    WORDS_MAX = 1500
};

struct worker {
    emberq *queue;
    pthread_t thread;
    uint32_t index;
    uint32_t random;
    uint32_t faults;
    bool hands_back; /* somebody does, so order is not to be expected */
    uint32_t next[PRODUCERS];
};

static uint8_t arrivals[PRODUCERS * EACH];

/* A few are long enough to be claimed before they are copied. */
static size_t size_of(uint32_t id)
{
    return 4 * (id % 499 ? 1 + id % 37 : WORDS_MAX);
}

static size_t compose(uint32_t *words, uint32_t id)
{
    for (size_t i = 0; i < size_of(id) / 4; i++)
        words[i] = id + (uint32_t)i * 0x9e3779b9;
    return size_of(id);
}

static int push_some(struct worker *worker, uint32_t id, uint32_t left)
{
    uint32_t words[BATCH][WORDS_MAX];
    emberq_slice slices[BATCH];
    void *place;

    if (worker->index % 3 == 0)
        return emberq_push(worker->queue, words, compose(words[0], id), PATIENCE) ? -1 : 1;
    if (worker->index % 3 == 1) {
        if (emberq_reserve(worker->queue, &place, size_of(id) + id % 64, PATIENCE))
            return -1;
        if (rand_r(&worker->random) % 16 == 0)
            return emberq_abort(worker->queue);
        return emberq_commit(worker->queue, compose(place, id)) ? -1 : 1;
    }
    for (uint32_t i = 0; i < BATCH; i++)
        slices[i] = (emberq_slice){words[i], compose(words[i], id + i)};
    return emberq_push_batch(worker->queue, slices, left < BATCH ? left : BATCH, PATIENCE);
}

static void *produce(void *context)
{
    struct worker *worker = context;
    int count = 0;

    for (uint32_t done = 0; done < EACH && count >= 0; done += count)
        count = push_some(worker, worker->index * EACH + done, EACH - done);
    worker->faults += count < 0 || emberq_seal(worker->queue);
    return NULL;
}

static void receive(struct worker *worker, const uint32_t *words, size_t size)
{
    uint32_t expected[WORDS_MAX];
    uint32_t id = words[0];

    if (id >= PRODUCERS * EACH || size != compose(expected, id) ||
        memcmp(words, expected, size) != 0) {
        worker->faults++;
        return;
    }
    worker->faults += !worker->hands_back && id < worker->next[id / EACH];
    worker->next[id / EACH] = id + 1;
    __atomic_fetch_add(&arrivals[id], 1, __ATOMIC_RELAXED);
}

static int pop_some(struct worker *worker, size_t most)
{
    uint32_t words[BATCH * WORDS_MAX];
    size_t sizes[BATCH];
    int count = most == 1
                    ? emberq_pop(worker->queue, words, sizeof words, sizes, PATIENCE)
                    : emberq_pop_batch(worker->queue, words, sizeof words, sizes, most, PATIENCE);
    const uint32_t *at = words;

    for (int i = 0; i < (count ? count : 1); at += sizes[i++] / 4)
        receive(worker, at, sizes[i]);
    return count;
}

/* Settles from the back, which splits the hold each time. */
static int acquire_some(struct worker *worker, bool keeps)
{
    emberq_message messages[BATCH];
    int count = emberq_acquire_batch(worker->queue, messages, BATCH, PATIENCE);
    bool done[BATCH] = {false};

    if (count > 0 && keeps)
        worker->faults += emberq_keep(worker->queue, messages, count) != 0;
    for (int i = 0; i < count; i++) {
        done[i] = !worker->hands_back || rand_r(&worker->random) % 8;
        if (done[i])
            receive(worker, messages[i].data, messages[i].size);
    }
    for (int i = count - 1; i >= 0; i--)
        worker->faults += (done[i] ? emberq_ack : emberq_nack)(worker->queue, &messages[i]) != 0;
    return count;
}

static void *consume(void *context)
{
    struct worker *worker = context;
    uint32_t way = worker->index % 4;
    int result;

    do
        result = way < 2 ? pop_some(worker, way ? BATCH : 1) : acquire_some(worker, way == 3);
    while (result >= 0);
    worker->faults += result != -EPIPE;
    return NULL;
}

static void run(bool hands_back)
{
    struct worker workers[PRODUCERS + CONSUMERS];
    emberq *queue = open_fresh(32 << 10, PRODUCERS);

    memset(arrivals, 0, sizeof arrivals);
    for (uint32_t i = 0; i < PRODUCERS + CONSUMERS; i++) {
        workers[i] = (struct worker){
            .queue = open_again(), .index = i, .random = i, .hands_back = hands_back};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, i < PRODUCERS ? produce : consume,
                                        &workers[i]),
                         0);
    }
    for (uint32_t i = 0; i < PRODUCERS + CONSUMERS; i++)
        pthread_join(workers[i].thread, NULL);
    for (uint32_t i = 0; i < PRODUCERS + CONSUMERS; i++) {
        assert_int_equal(workers[i].faults, 0);
        emberq_close(workers[i].queue);
    }
    for (uint32_t id = 0; id < PRODUCERS * EACH; id++)
        assert_int_equal(arrivals[id], 1);
    assert_stat(pushed, PRODUCERS * EACH);
    assert_stat(popped, PRODUCERS * EACH);
    emberq_close(queue);
}

static void each_message_arrives_once_and_in_order(void **state)
{
    (void)state;
    run(false);
}

static void each_is_acknowledged_once_though_some_come_back(void **state)
{
    (void)state;
    run(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_message_arrives_once_and_in_order),
        cmocka_unit_test(each_is_acknowledged_once_though_some_come_back),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
