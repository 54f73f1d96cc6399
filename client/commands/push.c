/* emberq push: whatever one read of stdin brings goes in at once, in as few batches as fit. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/report.h"
#include "clock.h"
#include "commands.h"
#include "common/units.h"
#include "describe.h"
#include "framing.h"
#include "input.h"

#define BATCH 2048
#define PROGRESS_PERIOD (200 * MILLISECOND)

struct push {
    struct session session;
    struct decoder decoder;
    uint64_t pushed;

    /* For progress on a terminal. */
    int64_t began;
    int64_t next_progress;
    uint64_t bytes_read;
    uint64_t bytes_expected; /* 0 unless stdin is a file */
};

struct batch {
    const emberq_slice *messages;
    size_t count;
};

static int give_up(const struct push *push, int status, const char *cause)
{
    return report(status, "%s (%" PRIu64 " message%s went in)", cause, push->pushed,
                  plural(push->pushed));
}

static int give_up_pushing(const struct push *push, int result)
{
    const struct settings *settings = push->session.settings;
    struct problem problem;

    if (result == -EINTR)
        return give_up(push, STATUS_FAILED, "stopped by a signal");
    if (result != -ETIMEDOUT)
        return give_up(push, result == -EPIPE ? STATUS_ENDED : STATUS_FAILED, emberq_error());
    problem_set(&problem, "timed out: '%s' is full; start a consumer, or raise --timeout",
                settings->queue);
    return give_up(push, STATUS_TIMED_OUT, problem.text);
}

static void show_progress(struct push *push, const char *remark)
{
    int64_t now = monotonic_ns();
    char share[32] = "";

    if (now < push->next_progress)
        return;
    push->next_progress = now + PROGRESS_PERIOD;
    if (push->bytes_expected && push->bytes_read <= push->bytes_expected)
        snprintf(share, sizeof share, ", %" PRIu64 "%%",
                 push->bytes_read * 100 / push->bytes_expected);
    notice_show("pushed %" PRIu64 " message%s (%s%s, %s/s)%s", push->pushed, plural(push->pushed),
                units_size(push->bytes_read).text, share,
                describe_amount((double)push->pushed * SECOND / (double)(now - push->began)).text,
                remark);
}

static int attempt_push(emberq *queue, void *context, int64_t timeout_ns)
{
    const struct batch *batch = context;

    return emberq_push_batch(queue, batch->messages, batch->count, timeout_ns);
}

static int push_batch(struct push *push, struct batch batch)
{
    while (batch.count) {
        int count = session_wait(&push->session, "room in", push->session.settings->timeout,
                                 attempt_push, &batch);

        if (count < 0)
            return give_up_pushing(push, count);
        push->pushed += (size_t)count;
        batch.messages += count;
        batch.count -= (size_t)count;
        if (notice_is_possible())
            show_progress(push, "");
    }
    return STATUS_DONE;
}

static int push_arguments(struct push *push, char **arguments)
{
    emberq_slice message;
    int status = STATUS_DONE;

    for (; !status && *arguments; arguments++) {
        if (!decoder_take_argument(&push->decoder, *arguments, &message))
            return give_up(push, STATUS_FAILED, push->decoder.problem.text);
        if (message.size || !push->decoder.skip_empty)
            status = push_batch(push, (struct batch){&message, 1});
    }
    return status;
}

static ssize_t read_input(struct push *push, char *room, size_t size)
{
    while (push->next_progress < INT64_MAX && !session_checkpoint(&push->session) &&
           !input_await(1000))
        show_progress(push, "; waiting for stdin");
    return input_read(&push->session, room, size);
}

static void prepare_progress(struct push *push)
{
    struct stat input;

    if (!notice_is_possible())
        return;

    /* A passing line would erase what is being typed. */
    if (isatty(STDIN_FILENO)) {
        report(STATUS_DONE, "reading messages from the terminal; Ctrl-D ends");
        return;
    }
    push->began = monotonic_ns();
    push->next_progress = push->began + SECOND;
    if (fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode))
        push->bytes_expected = (uint64_t)input.st_size;
}

static int give_up_reading(const struct push *push, int error)
{
    struct problem problem;

    if (error == EINTR)
        return give_up_pushing(push, -EINTR);
    problem_set(&problem, "cannot read stdin: %s", strerror(error));
    return give_up(push, STATUS_FAILED, problem.text);
}

static int push_input(struct push *push)
{
    struct decoder *decoder = &push->decoder;
    emberq_slice messages[BATCH];
    int status = STATUS_DONE;
    size_t size, count;
    char *room;

    prepare_progress(push);
    while (!status && !decoder->ended && !decoder->failed &&
           (room = decoder_room(decoder, &size))) {
        ssize_t got = read_input(push, room, size);

        if (got < 0)
            return give_up_reading(push, (int)-got);
        push->bytes_read += (size_t)got;
        decoder_add(decoder, (size_t)got);
        while (!status && (count = decoder_take(decoder, messages, BATCH)))
            status = push_batch(push, (struct batch){messages, count});
    }
    return !status && decoder->failed ? give_up(push, STATUS_FAILED, decoder->problem.text)
                                      : status;
}

/* Ctrl-C also ends the writer of stdin, and that end must not pass for the end of the stream. */
static int seal(struct push *push)
{
    int result = session_checkpoint(&push->session) ? -EINTR : emberq_seal(push->session.queue);

    return result < 0 ? give_up_pushing(push, result) : STATUS_DONE;
}

static int push_run(const struct settings *settings)
{
    struct push push = {.next_progress = INT64_MAX};

    if (GIVEN(settings, CSV) && *settings->operands)
        return report(STATUS_USAGE, "--csv reads its rows from stdin; write '< FILE'");

    int status = framing_open(&push.session, settings, EMBERQ_PUSH);

    if (status)
        return status;
    push.decoder = input_decoder(&push.session);
    status = *settings->operands ? push_arguments(&push, settings->operands) : push_input(&push);
    if (!status && GIVEN(settings, SEAL))
        status = seal(&push);
    decoder_free(&push.decoder);
    return session_close(&push.session, status);
}

const struct command push_command = {
    .name = "push",
    .usage = "QUEUE [MESSAGE...]",
    .summary = "add messages to a queue",
    .details = "Each argument is a message. With none, messages come from stdin, one a line.\n"
               "Waits while the queue is full, and creates it if it is missing. For one that has\n"
               "a record type, each message is a JSON object, or with --csv a row.\n",
    .examples = "  emberq push jobs first second\n"
                "  find . -name '*.png' -print0 | emberq push images -0 --seal\n"
                "  emberq push blobs --format raw < model.bin\n"
                "  emberq push hits --struct 'int id; float score;' '{\"id\":7,\"score\":0.5}'\n"
                "  emberq push hits --struct 'int id; float score;' --csv < hits.csv\n",
    .options = WITH(FORMAT) | WITH(NUL) | WITH(STRUCT) | WITH(CSV) | WITH(SKIP_EMPTY) | WITH(SEAL) |
               WITH(TIMEOUT) | WITH(NO_CREATE),
    .operands = QUEUE_AND_MESSAGES,
    .run = push_run,
};
