/* emberq peek: prints copies. It holds nothing, so any signal may end it at any time. */
#include <errno.h>

#include "cli/output.h"
#include "cli/report.h"
#include "commands.h"
#include "format/encoder.h"
#include "framing.h"

struct peek {
    const struct session *session;
    struct buffer text;
    uint64_t printed;
    int status;
};

/* main() reports a failure. */
static bool flush_text(struct peek *peek)
{
    size_t size = peek->text.size;

    peek->text.size = 0;
    return output_add(peek->text.data, size);
}

static int print_message(void *context, const emberq_message *message)
{
    struct peek *peek = context;
    struct problem problem;

    if (encode_message(&peek->session->framing, message, &peek->text, &problem))
        return !flush_text(peek) || ++peek->printed == peek->session->settings->count;
    output_flush();
    peek->status = report(STATUS_FAILED, "%s", problem.text);
    return 1;
}

static int print_messages(const struct session *session)
{
    const struct settings *settings = session->settings;
    struct peek peek = {.session = session};
    int result = 1;

    encode_header(&session->framing, &peek.text);
    if (flush_text(&peek) && settings->count)
        result = emberq_peek(session->queue, print_message, &peek);
    buffer_free(&peek.text);
    if (!result && !peek.printed && !GIVEN(settings, ALL))
        return session_report_empty(session, session_info(session).ended ? -EPIPE : -ETIMEDOUT);
    return peek.status ? peek.status : report_result(result);
}

static int peek_run(const struct settings *settings)
{
    struct session session;
    int status = framing_open(&session, settings, 0);

    return status ? status : session_close(&session, print_messages(&session));
}

const struct command peek_command = {
    .name = "peek",
    .usage = "QUEUE [-n N | --all]",
    .summary = "print messages without taking them",
    .details = "Prints the first waiting message, or up to N, or all. Never waits.\n",
    .examples = "  emberq peek jobs -n 10\n"
                "  emberq peek jobs --all --format jsonl > backup.jsonl\n",
    .options = WITH(COUNT) | WITH(ALL) | WITH(FORMAT) | WITH(NUL) | WITH(STRUCT) | WITH(CSV),
    .operands = ONE_QUEUE,
    .run = peek_run,
};
