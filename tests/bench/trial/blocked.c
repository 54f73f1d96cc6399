/* Producers that wait for room. Each is a thread with a handle of its own. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "bench/trial/crew.h"
#include "bench/trial/message.h"
#include "bench/trial/private.h"

#define QUEUE "full"
#define WORDS 8
#define LARGE (1 << 20)
#define LONE_POPS 25

struct pusher {
    pthread_t thread;
    emberq *queue;
    uint64_t sent;
    uint64_t received;
};

static struct pusher *pushers;
static emberq *consumer;

static void *pusher_main(void *argument)
{
    struct pusher *pusher = argument;
    uint64_t words[WORDS];

    for (;; pusher->sent++) {
        message_fill(words, sizeof words, 1, pusher->sent * settings.count + (pusher - pushers));

        int result = emberq_push(pusher->queue, words, sizeof words, EMBERQ_FOREVER);

        if (result == -EPIPE)
            return NULL;
        checked(result);
    }
}

/* False at the end of the stream. */
static bool pop_checked(void)
{
    static uint64_t words[LARGE / sizeof(uint64_t)];
    size_t size;
    int result = emberq_pop(consumer, words, sizeof words, &size, EMBERQ_FOREVER);

    if (result == -EPIPE)
        return false;
    checked(result);
    if (size == LARGE)
        return true;

    uint64_t tag = message_check(words, WORDS * sizeof *words, 1);

    if (tag / settings.count != pushers[tag % settings.count].received++)
        fail("message lost, repeated or out of order: the one tagged %#lx", tag);
    return true;
}

static void pop_one(void)
{
    pop_checked();
}

/* How often the other threads have gone to sleep. */
static long sleeps(void)
{
    struct rusage all;
    struct rusage own;

    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &own);
    return all.ru_nvcsw - own.ru_nvcsw;
}

static void pushers_start(void)
{
    private_create(QUEUE, settings.ring);
    consumer = private_open(QUEUE, EMBERQ_POP);
    pushers = calloc(settings.count, sizeof *pushers);
    require(pushers, "calloc");
    for (uint64_t i = 0; i < settings.count; i++)
        pushers[i].queue = private_open(QUEUE, EMBERQ_PUSH);
    for (uint64_t i = 0; i < settings.count; i++)
        pushers[i].thread = thread_start(pusher_main, &pushers[i]);
    crew_nap(2 * settings.time_ns);
}

static void pushers_audit(void)
{
    uint64_t total = 0;

    for (struct pusher *pusher = pushers; pusher < pushers + settings.count; pusher++) {
        pthread_join(pusher->thread, NULL);
        if (pusher->sent != pusher->received)
            fail("lost messages: %lu were sent, and %lu received", pusher->sent, pusher->received);
        total += pusher->sent;
    }
    report_figure("checked", (double)total);
}

/* Producers also wake by their own timers, in bursts, which the median leaves out. */
static uint32_t wakes_of_a_pop(void)
{
    uint32_t wakes[LONE_POPS];

    for (int i = 0; i < LONE_POPS; i++) {
        long before = sleeps();

        pop_one();
        crew_nap(settings.time_ns / LONE_POPS);
        wakes[i] = sleeps() - before;
    }
    qsort(wakes, LONE_POPS, sizeof *wakes, compare_u32);
    return wakes[LONE_POPS / 2];
}

const char *blocked_run(void)
{
    pushers_start();

    report_figure("wakes", wakes_of_a_pop());
    report_figure("cost_ns", cost_of(pop_one));
    checked(emberq_seal(consumer));
    while (pop_checked())
        continue;
    pushers_audit();
    return "ok";
}

/* Slower than the producers, so that the ring stays full. */
static void *consume_slowly(void *unused)
{
    while (pop_checked())
        spin_for(MICROSECOND);
    return unused;
}

const char *large_run(void)
{
    static char large[LARGE];

    pushers_start();

    emberq *queue = private_open(QUEUE, EMBERQ_PUSH);

    /* Or the queue could be sealed before any small push has begun. */
    while (emberq_wait_empty(queue, 0) == 0)
        crew_nap(MILLISECOND);

    pthread_t thread = thread_start(consume_slowly, NULL);
    int64_t start = now_ns();
    int result = emberq_push(queue, large, sizeof large, settings.deadline_ns);

    report_figure("wait_ns", (double)(now_ns() - start));
    checked(result == -ETIMEDOUT ? 0 : result);
    checked(emberq_seal(queue));
    pthread_join(thread, NULL);
    pushers_audit();
    return result ? "collapsed" : "ok";
}
