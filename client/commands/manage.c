/* The commands that are one library call each: create, seal, wait, purge and delete. */
#include <errno.h>
#include <inttypes.h>

#include "cli/report.h"
#include "commands.h"
#include "cstruct/description.h"
#include "session.h"

/* A bare `create --fresh` is an easy slip, so it says when that has dropped a type or a kind. */
static void report_losses(const emberq_stats *old, const emberq_options *options)
{
    if (old->record_type && !options->record_type)
        report(STATUS_DONE, "'%s' has no record type any more; add --struct to give it one",
               old->name);
    if (old->kind == EMBERQ_KIND_LOG && !(options->flags & (EMBERQ_KIND_LOG | EMBERQ_KIND_CALLS)))
        report(STATUS_DONE, "'%s' is a queue now; add --log to make it a log again", old->name);
    if (old->kind == EMBERQ_KIND_CALLS && !(options->flags & (EMBERQ_KIND_LOG | EMBERQ_KIND_CALLS)))
        report(STATUS_DONE,
               "'%s' takes no calls any more; add --calls to make it a call queue again",
               old->name);
}

static int create_queue(const char *name, const emberq_options *options)
{
    emberq_stats *old = NULL;
    int result = 0;

    if (options->flags & EMBERQ_FRESH)
        result = emberq_stat(&old, name, options);
    if (result != -ECONNREFUSED && result != -ETIMEDOUT)
        result = emberq_create(name, options);
    if (!result && old)
        report_losses(old, options);
    emberq_stats_free(old);
    return result;
}

static int create_run(const struct settings *settings)
{
    emberq_options options = settings->library;
    struct buffer type = {0};
    struct problem problem;
    int status = STATUS_DONE;

    if (settings->layout && !description_write(settings->framing.layout, &type, &problem))
        status = report(STATUS_USAGE, "--struct: %s", problem.text);
    options.record_type = type.data;
    if (!status)
        status = ASK_DAEMON(create_queue(settings->queue, &options));
    buffer_free(&type);
    return status;
}

const struct command create_command = {
    .name = "create",
    .usage = "QUEUE",
    .summary = "make a queue, a call queue or a log with chosen settings",
    .details = "Succeeds if the queue exists with the same settings, and fails if they differ.\n"
               "With --struct it has a record type, which push, pop, peek and work use unless\n"
               "they are given another or a --format. It refuses messages of any other size.\n"
               "In a call queue it describes the requests, and not the replies.\n",
    .examples = "  emberq create frames --size 256M --max-message 16M\n"
                "  emberq create hits --struct 'uint32_t id; float score;'\n"
                "  emberq create shared --mode 0660 --group research\n"
                "  emberq create results --fresh --producers 3\n"
                "  emberq create lookups --calls\n"
                "  emberq create solver --log --size 64M\n",
    .options = WITH(CALLS) | WITH(LOG) | WITH(RECORD_TYPE) | WITH(SIZE) | WITH(MAX_MESSAGE) |
               WITH(MODE) | WITH(GROUP) | WITH(PRODUCERS) | WITH(FRESH),
    .operands = ONE_QUEUE,
    .run = create_run,
};

static int seal_run(const struct settings *settings)
{
    struct session session;
    int status = session_open(&session, settings, 0);

    return status ? status : session_close(&session, report_result(emberq_seal(session.queue)));
}

const struct command seal_command = {
    .name = "seal",
    .usage = "QUEUE",
    .summary = "end a queue's stream",
    .details = "Later pushes and calls are refused, while open GPU ports carry on to their end.\n"
               "Consumers drain the queue and then see the end. A queue that was created with\n"
               "--producers N takes N seals.\n",
    .examples = "  emberq seal jobs\n",
    .operands = ONE_QUEUE,
    .run = seal_run,
};

static int attempt_wait(emberq *queue, void *context, int64_t timeout_ns)
{
    (void)context;
    return emberq_wait_empty(queue, timeout_ns);
}

static int wait_run(const struct settings *settings)
{
    struct session session;
    int status = session_open(&session, settings, 0);

    if (status)
        return status;

    int result =
        session_wait(&session, "consumers to empty", settings->timeout, attempt_wait, NULL);

    if (result == -ETIMEDOUT)
        status = report(STATUS_TIMED_OUT,
                        "timed out: '%s' still has messages; 'emberq stat %s' shows its consumers",
                        settings->queue, settings->queue);
    else
        status = report_result(result);
    return session_close(&session, status);
}

const struct command wait_command = {
    .name = "wait",
    .usage = "QUEUE",
    .summary = "wait until nothing is queued or held",
    .details = "A message counts until its consumer has acknowledged it.\n",
    .examples = "  emberq wait jobs --timeout 5m && echo 'all done'\n",
    .options = WITH(TIMEOUT),
    .operands = ONE_QUEUE,
    .run = wait_run,
};

static int purge_run(const struct settings *settings)
{
    uint64_t dropped = 0;
    int status = ASK_DAEMON(emberq_purge(settings->queue, &settings->library, &dropped));

    if (!status && notice_is_possible())
        report(STATUS_DONE, "dropped %" PRIu64 " message%s", dropped, plural(dropped));
    return status;
}

const struct command purge_command = {
    .name = "purge",
    .usage = "QUEUE",
    .summary = "drop the waiting messages",
    .details =
        "Messages that consumers hold stay with them. A log loses the runs that have ended.\n"
        "In a call queue, the caller of each dropped request gets an error.\n",
    .examples = "  emberq purge jobs\n",
    .operands = ONE_QUEUE,
    .run = purge_run,
};

static int delete_queue(const struct settings *settings)
{
    int result = emberq_delete(settings->queue, &settings->library);

    return result == -ENOENT && GIVEN(settings, IF_EXISTS) ? 0 : result;
}

static int delete_run(const struct settings *settings)
{
    return ASK_DAEMON(delete_queue(settings));
}

const struct command delete_command = {
    .name = "delete",
    .usage = "QUEUE",
    .summary = "remove a queue and its messages",
    .details = "Programs that have it open get an error.\n",
    .examples = "  emberq delete jobs --if-exists\n",
    .options = WITH(IF_EXISTS),
    .operands = ONE_QUEUE,
    .run = delete_run,
};
