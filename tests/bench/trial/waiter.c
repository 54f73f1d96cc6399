/*
 * The cost of waiting: one process blocks in emberq_pop() while another sends it a message now and
 * then, or never, through a handle or through a push port. The figures are the CPU time of the
 * waiter and the daemon, the daemon's private memory, and how long each message took to arrive.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/trial/crew.h"
#include "bench/trial/message.h"
#include "bench/trial/private.h"
#include "bench/trial/sender.h"
#include "support/daemon.h"

#define QUEUE "waiter"
#define SETTLE_NS (100 * MILLISECOND)

struct note {
    uint64_t words[2];
    int64_t sent_at;
};

static _Noreturn void waiter_main(void)
{
    emberq *queue = private_open(QUEUE, EMBERQ_POP);
    struct note note;
    size_t size;

    board->ready++;
    for (uint64_t expected = TAG_FIRST(0);; expected++) {
        checked(emberq_pop(queue, &note, sizeof note, &size, EMBERQ_FOREVER));

        int64_t delay = now_ns() - note.sent_at;
        uint64_t tag = message_check(note.words, sizeof note.words, 1);

        if (tag == TAG_END)
            _exit(EXIT_SUCCESS);
        if (tag != expected || size != sizeof note)
            fail("message lost, repeated or cut: %#lx came for %#lx", tag, expected);
        if (board->sample_count < SAMPLES_MAX)
            board->samples[board->sample_count++] = delay < UINT32_MAX ? delay : UINT32_MAX;
        board->received[0].count++;
    }
}

static void note_send(const struct sender *sender, uint64_t tag)
{
    struct note note = {.sent_at = now_ns()};

    message_fill(note.words, sizeof note.words, 1, tag);
    sender_push(sender, &note, sizeof note);
}

static _Noreturn void sender_main(void)
{
    struct sender sender = sender_open(QUEUE, settings.port);
    int64_t period = settings.rate ? SECOND / (int64_t)settings.rate : SETTLE_NS;

    board->ready++;
    for (int64_t due = now_ns() + period; phase_now() != PHASE_STOP; due += period) {
        /* The jitter keeps the messages out of step with a waiter that polls. */
        int64_t at = due + (int64_t)(tag_digest(due) % (uint64_t)(period / 2 + 1));

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){at / SECOND, at % SECOND}, NULL);
        if (settings.rate)
            note_send(&sender, TAG_FIRST(0) + board->sent[0].count++);
    }
    note_send(&sender, TAG_END);
    emberq_port_close(sender.port);
    _exit(EXIT_SUCCESS);
}

static int64_t cpu_time_ns(pid_t process)
{
    clockid_t clock;

    errno = clock_getcpuclockid(process, &clock);
    require(errno == 0, "clock_getcpuclockid");
    return clock_ns(clock);
}

static double private_bytes(pid_t process)
{
    static const char field[] = "RssAnon:";
    char line[256];
    double kibibytes = -1;

    snprintf(line, sizeof line, "/proc/%d/status", process);

    FILE *status = fopen(line, "re");

    require(status, line);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = strtod(line + strlen(field), NULL);
    fclose(status);
    if (kibibytes < 0)
        skip("this kernel does not report RssAnon");
    return kibibytes * 1024;
}

static void usage_measure(pid_t waiter, pid_t daemon)
{
    int64_t start = now_ns();
    int64_t waiter_ns = -cpu_time_ns(waiter);
    int64_t daemon_ns = -cpu_time_ns(daemon);

    crew_nap(settings.time_ns);
    waiter_ns += cpu_time_ns(waiter);
    daemon_ns += cpu_time_ns(daemon);

    double elapsed = (double)(now_ns() - start);

    report_figure("cpu", (double)(waiter_ns + daemon_ns) / elapsed);
    report_figure("daemon_cpu", (double)daemon_ns / elapsed);
    report_figure("daemon_bytes", private_bytes(daemon));
}

const char *waiter_run(void)
{
    private_create(QUEUE, settings.ring);
    private_crowd(QUEUE);

    pid_t waiter = crew_fork(1);

    if (waiter == 0)
        waiter_main();
    if (crew_fork(0) == 0)
        sender_main();
    while (board->ready < 2)
        crew_nap(MILLISECOND);
    crew_nap(SETTLE_NS);
    usage_measure(waiter, test_daemon_pid());
    crew_await(settings.rate ? 1 : 0, settings.deadline_ns);
    board->phase = PHASE_STOP;

    /* The sender looks up only once in a period, which is a second at most. */
    bool finished = crew_join(now_ns() + 2 * SECOND + settings.deadline_ns);

    report_percentiles(board->samples, board->sample_count);
    if (!finished)
        return "collapsed";
    crew_audit();
    return "ok";
}
