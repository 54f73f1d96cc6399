/* What push ports' rings cost the host, and how long a large request keeps others waiting. */
#include <pthread.h>
#include <unistd.h>

#include "bench/trial/crew.h"
#include "bench/trial/message.h"
#include "bench/trial/private.h"
#include "bench/trial/sender.h"

#define QUEUE "ports"
#define BYSTANDER "bystander"
#define SMALL_RING (64 * 1024)
#define FEW 32 /* messages in a port */
#define WORDS 8
#define PATIENCE (30 * SECOND)

static void push_numbered(const struct sender *sender, unsigned index, uint64_t count)
{
    uint64_t words[WORDS];

    while (count--) {
        message_fill(words, sizeof words, 1, TAG_FIRST(index) + board->sent[index].count++);
        sender_push(sender, words, sizeof words);
    }
}

/* Returns how long it took, with the pop that finds nothing more. */
static int64_t drain(emberq *queue, uint64_t count)
{
    static uint64_t received[CREW_MAX];
    uint64_t words[WORDS];
    int64_t start = now_ns();

    for (board->received[0].count += count; count--;) {
        checked(emberq_pop(queue, words, sizeof words, NULL, PATIENCE));

        uint64_t tag = message_check(words, sizeof words, 1);
        uint64_t index = (tag >> TAG_SHIFT) % CREW_MAX;

        if (tag != TAG_FIRST(index) + received[index]++)
            fail("message lost, repeated or out of order: the one tagged %#lx", tag);
    }
    if (emberq_pop(queue, words, sizeof words, NULL, 0) != -EAGAIN)
        fail("the queue is not empty after the last message");
    return now_ns() - start;
}

static const char *audit(void)
{
    crew_audit();
    return "ok";
}

const char *prefilled_run(void)
{
    private_create(QUEUE, settings.ring);

    struct sender sender = sender_open(QUEUE, settings.port);
    emberq *queue = private_open(QUEUE, EMBERQ_POP);
    uint64_t half = settings.ring / 2 / (16 + WORDS * sizeof(uint64_t));
    int64_t took = 0;
    int64_t halves = -2; /* the first lap pays for its page faults */

    for (; halves <= 0 || took < settings.time_ns; halves++) {
        push_numbered(&sender, 0, half);
        took = (halves > 0 ? took : 0) + drain(queue, half);
    }
    report_figure("rate", (double)halves * (double)half * SECOND / (double)took);
    return audit();
}

const char *close_run(void)
{
    private_create(QUEUE, SMALL_RING);

    struct sender sender = sender_open(QUEUE, true);

    push_numbered(&sender, 0, FEW);

    int64_t start = now_ns();

    emberq_port_close(sender.port);
    report_figure("close_ns", (double)(now_ns() - start));
    drain(private_open(QUEUE, EMBERQ_POP), FEW);
    return audit();
}

static uint64_t deaths(const char *name)
{
    emberq_stats *stats;

    checked(emberq_stat(&stats, name, NULL));

    uint64_t count = stats->producer_deaths;

    emberq_stats_free(stats);
    return count;
}

/* Another process opens the ports, and ends without closing them when ports_kill() tells it to. */
static void ports_start(void)
{
    if (settings.count >= CREW_MAX)
        fail("--count must be less than %d", CREW_MAX);
    private_create(QUEUE, SMALL_RING);
    if (crew_fork(1) == 0) {
        for (unsigned i = 0; i < settings.count; i++) {
            struct sender sender = sender_open(QUEUE, true);

            push_numbered(&sender, i, FEW);
        }
        board->ready = 1;
        while (phase_now() == PHASE_SETUP)
            usleep(1000);
        _exit(0);
    }
    while (!board->ready)
        crew_nap(MILLISECOND);
}

static void ports_kill(void)
{
    int64_t deadline = now_ns() + PATIENCE;

    board->phase = PHASE_MEASURE;
    crew_join(deadline);
    while (deaths(QUEUE) < settings.count)
        if (now_ns() > deadline)
            fail("the daemon did not notice that the ports had died");
}

static void stat_once(void)
{
    deaths(QUEUE);
}

/* Giving their memory back takes a while, and purge_run() measures what that does to a request. */
static void await_steady_memory(void)
{
    for (uint64_t before = 0, now = 1; now != before;) {
        emberq_stats *stats;

        checked(emberq_stat(&stats, QUEUE, NULL));
        before = now;
        now = stats->memory;
        emberq_stats_free(stats);
    }
}

const char *dead_run(void)
{
    uint64_t count = settings.count * FEW;

    ports_start();
    ports_kill();
    await_steady_memory();
    report_figure("stat_ns", cost_of(stat_once));
    report_figure("pop_ns", (double)drain(private_open(QUEUE, EMBERQ_POP), count) / (double)count);
    return audit();
}

static void *bystander_main(void *result)
{
    int64_t *longest = result;

    while (phase_now() != PHASE_STOP) {
        int64_t start = now_ns();

        deaths(BYSTANDER);

        int64_t took = now_ns() - start;

        *longest = took > *longest ? took : *longest;
        board->ball++;
        usleep(1000);
    }
    return NULL;
}

/* It goes on asking after the work, some of which a daemon may have put off. */
static const char *beside_bystander(void (*work)(void))
{
    int64_t longest = 0;

    private_create(BYSTANDER, SMALL_RING);

    pthread_t thread = thread_start(bystander_main, &longest);

    while (!board->ball)
        crew_nap(MILLISECOND);
    work();
    crew_nap(settings.time_ns);
    board->phase = PHASE_STOP;
    pthread_join(thread, NULL);
    report_figure("stall_ns", (double)longest);
    report_figure("checked", (double)board->ball);
    return "ok";
}

static void kill_stat_and_purge(void)
{
    uint64_t dropped;

    ports_kill();
    stat_once();
    checked(emberq_purge(QUEUE, NULL, &dropped));
    if (dropped != settings.count * FEW)
        fail("the purge dropped %lu of %lu messages", dropped, settings.count * FEW);
}

const char *purge_run(void)
{
    ports_start();
    return beside_bystander(kill_stat_and_purge);
}

static void delete_queue(void)
{
    checked(emberq_delete(QUEUE, NULL));
}

/* The file is half as large again as the ring, for the largest message behind it. */
const char *delete_run(void)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    options.ring_size = settings.ring;
    options.max_message = settings.ring / 2;
    options.daemon_timeout_ns = PATIENCE;
    private_create(BYSTANDER, SMALL_RING);
    granted(emberq_create(QUEUE, &options));
    return beside_bystander(delete_queue);
}
