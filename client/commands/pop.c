/*
 * emberq pop: acquires a batch, writes it out, and acknowledges only what was written whole.
 *
 * Held messages pin their ring, so pop never waits long for its reader with a batch in hand. It
 * hands back what it has not begun, and moves the one message that is half written to a tray.
 */
#include <errno.h>

#include "cli/output.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "commands.h"
#include "format/encoder.h"
#include "framing.h"

#define BATCH 4096

struct pop {
    struct session session;
    uint64_t wanted; /* messages still to print */

    emberq_message messages[BATCH];
    size_t count;
    size_t next; /* those before it are settled */

    struct buffer text;
    size_t ends[BATCH]; /* of each message in `text` */
};

static int acknowledge(struct pop *pop, size_t end)
{
    size_t count = end - pop->next;
    int result =
        count ? emberq_settle(pop->session.queue, pop->messages + pop->next, count, EMBERQ_ACK) : 0;

    pop->next = end;
    pop->wanted -= count;
    return report_result(result);
}

/* What this fails to hand back goes back when the queue is closed. */
static void hand_back(struct pop *pop, size_t first)
{
    if (first < pop->count)
        emberq_settle(pop->session.queue, pop->messages + first, pop->count - first, EMBERQ_UNREAD);
    pop->count = first;
}

static int report_write(struct pop *pop, int result)
{
    if (result != -EINTR)
        return report_output_error(-result);
    session_checkpoint(&pop->session);
    return STATUS_FAILED;
}

static int finish_message(struct pop *pop, size_t written)
{
    size_t end = pop->ends[pop->next];
    int result = -EAGAIN;

    hand_back(pop, pop->next + 1);
    while (result == -EAGAIN && session_keep(&pop->session, &pop->messages[pop->next]) < 0 &&
           !signals_checkpoint())
        result = output_write_briefly(pop->text.data, end, &written);
    if (result == -EAGAIN)
        result = output_write_patiently(pop->text.data, end, &written);
    return result ? report_write(pop, result) : acknowledge(pop, pop->next + 1);
}

/* Writes the text of the messages from `next` to `end`. A blocked write ends the batch. */
static int write_messages(struct pop *pop, size_t end)
{
    size_t written = 0;
    int result = output_write_briefly(pop->text.data, pop->text.size, &written);

    while (end > pop->next && pop->ends[end - 1] > written)
        end--;

    bool torn = written > (end > pop->next ? pop->ends[end - 1] : 0);
    int status = acknowledge(pop, end);

    if (status || !result)
        return status;
    if (result != -EAGAIN)
        return report_write(pop, result);
    if (torn)
        status = finish_message(pop, written);
    else
        hand_back(pop, pop->next);
    if (!status && pop->wanted)
        output_await();
    return status;
}

static int print_batch(struct pop *pop)
{
    struct problem problem;
    int status = STATUS_DONE;

    for (pop->next = 0; !status && pop->next < pop->count;) {
        pop->text.size = 0;

        size_t count =
            encode_messages(&pop->session.framing, pop->messages + pop->next,
                            pop->count - pop->next, &pop->text, pop->ends + pop->next, &problem);

        status = count ? write_messages(pop, pop->next + count)
                       : report(STATUS_FAILED, "%s (it is still queued)", problem.text);
    }
    hand_back(pop, pop->next);
    return status;
}

static int print_header(struct pop *pop)
{
    size_t written = 0;

    encode_header(&pop->session.framing, &pop->text);

    int result = output_write_patiently(pop->text.data, pop->text.size, &written);

    return result ? report_write(pop, result) : STATUS_DONE;
}

static int print_messages(struct pop *pop)
{
    const struct settings *settings = pop->session.settings;
    bool all = GIVEN(settings, ALL);
    int status = print_header(pop);

    while (!status && pop->wanted) {
        int count =
            session_acquire(&pop->session, pop->messages, pop->wanted < BATCH ? pop->wanted : BATCH,
                            all ? 0 : settings->timeout);

        if ((count == -ETIMEDOUT && all) || (count == -EPIPE && (all || GIVEN(settings, FOLLOW))))
            break;
        if (count < 0)
            return session_report_empty(&pop->session, count);
        pop->count = (size_t)count;
        status = print_batch(pop);
    }
    return status;
}

static int pop_run(const struct settings *settings)
{
    static struct pop pop; /* large, and a single pop touches little of it */
    int status = framing_open(&pop.session, settings, EMBERQ_POP);

    if (status)
        return status;
    if (pop.session.opening.kind == EMBERQ_KIND_CALLS)
        report(STATUS_DONE,
               "'%s' is a call queue, so whoever sent a request that is popped gets an error; "
               "'emberq peek' takes none",
               settings->queue);
    pop.wanted = settings->count;
    if (GIVEN(settings, FOLLOW))
        session_follow(&pop.session);
    if (GIVEN(settings, ALL))
        status = session_count_waiting(&pop.session, &pop.wanted);
    if (!status)
        status = print_messages(&pop);
    buffer_free(&pop.text);
    return session_close(&pop.session, status);
}

const struct command pop_command = {
    .name = "pop",
    .usage = "QUEUE [-n N] [--all | --follow]",
    .summary = "take messages and print them",
    .details = "Waits for one message, unless told otherwise. A message leaves the queue only\n"
               "once it has been written out. Creates the queue if it is missing. One that has a\n"
               "record type is printed as JSON, or with --csv as rows.\n",
    .examples = "  emberq pop jobs --timeout 5s\n"
                "  emberq pop results --follow | sort\n"
                "  emberq pop hits --follow --struct 'uint32_t id; float score;' --csv\n"
                "  emberq pop jobs --all --format jsonl > jobs.jsonl\n",
    .options = WITH(COUNT) | WITH(ALL) | WITH(FOLLOW) | WITH(FORMAT) | WITH(NUL) | WITH(STRUCT) |
               WITH(CSV) | WITH(TIMEOUT) | WITH(NO_CREATE),
    .operands = ONE_QUEUE,
    .run = pop_run,
};
