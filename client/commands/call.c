/* emberq call: one call at a time, whose reply is written out before the next is sent. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/report.h"
#include "commands.h"
#include "common/units.h"
#include "describe.h"
#include "format/encoder.h"
#include "framing.h"
#include "input.h"

#define USUAL_MAX_REPLY (1 << 20)

struct caller {
    struct session session; /* its framing is that of the requests */
    struct decoder decoder;
    struct framing replies;
    char *reply;
    size_t capacity;
    struct buffer text;
    uint64_t printed;
};

struct call {
    const struct caller *caller;
    emberq_slice request;
    bool is_sent;
    struct problem obstacle; /* why it is not */
    size_t reply_size;
};

static int give_up(const struct caller *caller, int status, const char *cause)
{
    if (!caller->printed)
        return report(status, "%s", cause);
    return report(status, "%s (after %" PRIu64 " repl%s)", cause, caller->printed,
                  caller->printed == 1 ? "y" : "ies");
}

static int give_up_calling(const struct caller *caller, const struct call *call, int result)
{
    const char *name = caller->session.name;
    struct problem cause;

    if (result == -EINTR)
        problem_set(&cause, "stopped by a signal");
    else if (result == -ETIMEDOUT && !call->is_sent)
        problem_set(&cause, "%s, so the request was not sent; start a server, or raise --timeout",
                    call->obstacle.text);
    else if (result == -ETIMEDOUT)
        problem_set(&cause,
                    "timed out: no reply from '%s' in %s; 'emberq stat %s' shows its servers", name,
                    describe_duration(caller->session.settings->timeout).text, name);
    else if (result == -ECONNABORTED)
        problem_set(&cause,
                    "the request left '%s' with no reply: it failed for good, or was purged or "
                    "popped; see what its server has reported",
                    name);
    else if (result == -EMSGSIZE && call->reply_size)
        problem_set(&cause,
                    "the reply has %zu bytes, which is over the limit of %s, and is lost; call "
                    "again with --max-reply %zu or more",
                    call->reply_size, units_size(caller->capacity).text, call->reply_size);
    else
        problem_set(&cause, "%s", emberq_error());
    return give_up(caller,
                   result == -ETIMEDOUT ? STATUS_TIMED_OUT
                   : result == -EPIPE   ? STATUS_ENDED
                                        : STATUS_FAILED,
                   cause.text);
}

static int resume(emberq *queue, struct call *call, int64_t timeout_ns)
{
    return emberq_resume_call(queue, call->caller->reply, call->caller->capacity, &call->reply_size,
                              timeout_ns);
}

/* However often the wait is broken off, the request is sent once. */
static int attempt_call(emberq *queue, void *context, int64_t timeout_ns)
{
    struct call *call = context;

    if (call->is_sent)
        return resume(queue, call, timeout_ns);

    int result = emberq_call(queue, call->request.data, call->request.size, call->caller->reply,
                             call->caller->capacity, &call->reply_size, timeout_ns);

    if (result != -EAGAIN && result != -ETIMEDOUT && result != -EINTR)
        return result;
    problem_set(&call->obstacle, "%s", emberq_error());

    int again = resume(queue, call, 0);

    call->is_sent = again != -ENOMSG;
    return again == -ENOMSG || again == -EAGAIN ? result : again;
}

static int print_text(struct caller *caller)
{
    size_t written = 0;
    int result = output_write_patiently(caller->text.data, caller->text.size, &written);
    struct problem cause;

    caller->text.size = 0;
    if (!result)
        return STATUS_DONE;
    if (session_checkpoint(&caller->session))
        return give_up_calling(caller, NULL, -EINTR);
    problem_set(&cause, "cannot write to stdout: %s", strerror(-result));
    return give_up(caller, STATUS_FAILED, cause.text);
}

static int print_reply(struct caller *caller, size_t size)
{
    const struct layout *layout = caller->replies.layout;
    emberq_message reply = {.data = caller->reply, .size = size};
    struct problem problem;

    if (layout && layout->size != size) {
        problem_set(
            &problem,
            "the reply has %zu byte%s, and --struct has %zu; check the layout, or leave it out",
            size, plural(size), layout->size);
        return give_up(caller, STATUS_FAILED, problem.text);
    }
    if (!encode_message(&caller->replies, &reply, &caller->text, &problem)) {
        problem_locate(&problem, "cannot print the reply");
        return give_up(caller, STATUS_FAILED, problem.text);
    }

    int status = print_text(caller);

    caller->printed++;
    return status;
}

static int call_one(struct caller *caller, emberq_slice request)
{
    struct session *session = &caller->session;
    struct call call = {.caller = caller, .request = request};
    int result =
        session_wait(session, "a reply from", session->settings->timeout, attempt_call, &call);

    return result < 0 ? give_up_calling(caller, &call, result)
                      : print_reply(caller, call.reply_size);
}

static int call_argument(struct caller *caller, char *argument)
{
    emberq_slice request;

    if (!decoder_take_argument(&caller->decoder, argument, &request))
        return give_up(caller, STATUS_FAILED, caller->decoder.problem.text);
    return request.size || !caller->decoder.skip_empty ? call_one(caller, request) : STATUS_DONE;
}

static int give_up_reading(const struct caller *caller, int error)
{
    struct problem cause;

    if (error == EINTR)
        return give_up_calling(caller, NULL, -EINTR);
    problem_set(&cause, "cannot read stdin: %s", strerror(error));
    return give_up(caller, STATUS_FAILED, cause.text);
}

static int call_input(struct caller *caller)
{
    struct decoder *decoder = &caller->decoder;
    int status = STATUS_DONE;
    emberq_slice request;
    size_t size;
    char *room;

    if (notice_is_possible() && isatty(STDIN_FILENO))
        report(STATUS_DONE, "reading requests from the terminal; Ctrl-D ends");
    while (!status && !decoder->ended && !decoder->failed &&
           (room = decoder_room(decoder, &size))) {
        ssize_t got = input_read(&caller->session, room, size);

        if (got < 0)
            return give_up_reading(caller, (int)-got);
        decoder_add(decoder, (size_t)got);
        while (!status && decoder_take(decoder, &request, 1))
            status = call_one(caller, request);
    }
    return !status && decoder->failed ? give_up(caller, STATUS_FAILED, decoder->problem.text)
                                      : status;
}

static int call_all(struct caller *caller, char *argument)
{
    caller->capacity = session_max_reply(&caller->session, USUAL_MAX_REPLY);
    caller->reply = malloc(caller->capacity);
    if (!caller->reply)
        return report(STATUS_FAILED, "out of memory for a reply of %s; lower --max-reply",
                      units_size(caller->capacity).text);
    encode_header(&caller->replies, &caller->text);

    int status = print_text(caller);

    return status ? status : argument ? call_argument(caller, argument) : call_input(caller);
}

static int call_run(const struct settings *given)
{
    struct settings settings = *given;
    struct caller caller = {0};
    char *argument = settings.operands[0];

    if (argument && settings.operands[1])
        return report(STATUS_USAGE,
                      "unexpected '%s'; quote the message, or give several on stdin, one a line",
                      settings.operands[1]);
    settings.library.flags |= EMBERQ_KIND_CALLS;

    int status = framing_open_calls(&caller.session, &settings, &caller.replies);

    if (status)
        return status;
    caller.decoder = input_decoder(&caller.session);
    status = call_all(&caller, argument);
    free(caller.reply);
    buffer_free(&caller.text);
    decoder_free(&caller.decoder);
    return session_close(&caller.session, status);
}

const struct command call_command = {
    .name = "call",
    .usage = "QUEUE [MESSAGE]",
    .summary = "send a request and print its reply",
    .details = "With no MESSAGE, requests come from stdin, one a line, and each reply is printed\n"
               "before the next is sent. Creates a call queue if there is none. If that has a\n"
               "record type, a request is a JSON object. --format frames stdin and stdout, and\n"
               "--struct describes the replies. 'emberq work QUEUE --reply' is a server.\n",
    .examples = "  emberq call lookups 42 --timeout 5s\n"
                "  emberq call lookups < keys.txt > rows.txt\n"
                "  emberq call thumbnails --format raw < photo.jpg > small.jpg\n"
                "  emberq call rows '{\"key\":7}' --struct 'float x, y;'\n",
    .options = WITH(FORMAT) | WITH(NUL) | WITH(REPLY_STRUCT) | WITH(CSV) | WITH(SKIP_EMPTY) |
               WITH(MAX_REPLY) | WITH(TIMEOUT) | WITH(NO_CREATE),
    .operands = QUEUE_AND_MESSAGES,
    .run = call_run,
};
