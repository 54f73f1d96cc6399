/* What happens to one message, from the start of its job until it is settled. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/output.h"
#include "cli/report.h"
#include "clock.h"
#include "format/encoder.h"
#include "format/record.h"
#include "program.h"
#include "work/account.h"
#include "work/worker.h"

#define LONGEST_BACKOFF (60 * SECOND)
#define LONGEST_POLL (100 * MILLISECOND)

/* How long a filter that a job has left behind, as in `exec > >(gzip)`, gets to finish. */
#define LONGEST_COLLECTING (2 * SECOND)

void worker_fail(struct worker *worker, int status)
{
    worker->draining |= status != STATUS_DONE;
    if (!worker->status)
        worker->status = status;
}

static void enter(struct slot *slot, int state, int64_t delay)
{
    slot->state = state;
    slot->since = monotonic_ns();
    slot->due = clock_after(delay);
}

/* Whether its count is over --retries + `margin`. */
static bool is_past_retries(const struct worker *worker, const struct slot *slot, uint32_t margin)
{
    uint32_t count = slot->message.deliveries;

    return count > margin && count - margin > worker->session.settings->retries;
}

static void vacate(struct worker *worker, struct slot *slot)
{
    buffer_free(&slot->job.output);
    slot->state = SLOT_FREE;
    slot->pins_ring = false;
    worker->busy--;
}

static void settle(struct worker *worker, struct slot *slot, int verdict)
{
    /* However often a living worker hands a message back, that alone must not bury it. */
    if (verdict == EMBERQ_NACK && is_past_retries(worker, slot, 1))
        verdict = EMBERQ_UNREAD;

    int result = emberq_settle(worker->session.queue, &slot->message, 1, verdict);

    if (!worker->status)
        worker_fail(worker, report_result(result));
    vacate(worker, slot);
}

/* For what is wrong with the worker's set-up: no retry would help, and no message is to blame. */
static void give_up(struct worker *worker, struct slot *slot, int status, int verdict)
{
    worker_fail(worker, status);
    settle(worker, slot, verdict);
}

static int64_t backoff(const struct settings *settings, uint32_t deliveries)
{
    int64_t delay = settings->backoff;

    for (; --deliveries && delay && delay < LONGEST_BACKOFF;)
        delay = 2 * delay < LONGEST_BACKOFF ? 2 * delay : LONGEST_BACKOFF;
    return delay;
}

static void bury(struct worker *worker, struct slot *slot, const char *cause)
{
    account_dead(worker, slot, cause);
    enter(slot, SLOT_BURYING, 0);
}

static void retry_or_bury(struct worker *worker, struct slot *slot, const char *cause)
{
    const struct settings *settings = worker->session.settings;
    int64_t rest = backoff(settings, slot->message.deliveries);

    if (is_past_retries(worker, slot, 0)) {
        bury(worker, slot, cause);
        return;
    }
    account_retry(worker, slot, cause, rest);
    enter(slot, SLOT_RESTING, rest);
}

static void judge_start(struct worker *worker, struct slot *slot, int error)
{
    const struct settings *settings = worker->session.settings;

    if (error == E2BIG && job_has_placeholder(settings))
        bury(worker, slot, "has too long an argument (without {} it would go to stdin)");
    else if (worker->status)
        settle(worker, slot, EMBERQ_UNREAD);
    else
        give_up(worker, slot,
                report(STATUS_FAILED, "cannot run '%s': %s (the message is still queued)",
                       settings->operands[0], program_failure(settings->operands[0], error)),
                EMBERQ_UNREAD);
}

/* Makes a job's stdout one of the output queue's records, if it has a type. */
static bool shape_result(const struct session *output, struct buffer *text, struct problem *problem)
{
    const struct layout *layout = output->framing.layout;
    uint64_t size = output->opening.record_size;

    if (!layout)
        return !size || text->size == size ||
               FAIL(problem, "printed %zu byte%s for a record of %" PRIu64, text->size,
                    plural(text->size), size);
    if (!text->size)
        return FAIL(problem, "printed nothing for '%s', which takes a JSON object", output->name);

    struct buffer record = {0};
    struct json json = {text->data, text->data + text->size, problem};
    bool is_read = buffer_room(&record, size) ? record_read(layout, &json, record.data)
                                              : FAIL(problem, "out of memory");

    buffer_free(text);
    *text = record;
    text->size = is_read ? size : 0;
    if (!is_read)
        problem_locate(problem, "printed no record for '%s'", output->name);
    return is_read;
}

static void answer(struct worker *worker, struct slot *slot)
{
    const struct buffer *reply = &slot->job.output;
    int result = emberq_reply(worker->session.queue, &slot->message, reply->data, reply->size);

    if (result < 0)
        give_up(worker, slot,
                worker->status ? STATUS_DONE
                               : report(STATUS_FAILED, "cannot reply: %s", emberq_error()),
                EMBERQ_NACK);
    else
        vacate(worker, slot);
}

static void accept_result(struct worker *worker, struct slot *slot)
{
    struct problem problem;

    if (!shape_result(&worker->output, &slot->job.output, &problem)) {
        retry_or_bury(worker, slot, problem.text);
        return;
    }
    account_done(worker, slot);
    if (worker->output.queue)
        enter(slot, SLOT_PUBLISHING, 0);
    else if (GIVEN(worker->session.settings, REPLY))
        answer(worker, slot);
    else
        settle(worker, slot, EMBERQ_ACK);
}

static void excuse(struct worker *worker, struct slot *slot, const char *cause, int status)
{
    account_cut_short(worker, slot, cause);
    give_up(worker, slot, status, EMBERQ_NACK);
}

static void judge(struct worker *worker, struct slot *slot)
{
    struct job *job = &slot->job;

    job_close_output(job);
    if (outcome_is_success(&job->outcome) && !job->overflowed) {
        accept_result(worker, slot);
        return;
    }

    /* Jobs that share the worker's stdout all fail when that does, through no fault of theirs. */
    int lost_stdout = job->output_limit ? 0 : output_probe();

    if (job->outcome.kind == OUTCOME_NOT_STARTED)
        judge_start(worker, slot, job->outcome.error);
    else if (worker->ending)
        excuse(worker, slot, "was ended with the worker", STATUS_DONE);
    else if (lost_stdout)
        excuse(worker, slot, "had no stdout",
               worker->status ? STATUS_DONE : report_output_error(lost_stdout));
    else
        retry_or_bury(worker, slot, account_explain(worker, job).text);
}

void slot_finish(struct worker *worker, struct slot *slot)
{
    job_finish(&slot->job);
    if (outcome_is_success(&slot->job.outcome) && slot->job.output_fd >= 0)
        enter(slot, SLOT_COLLECTING, LONGEST_COLLECTING);
    else
        judge(worker, slot);
}

static void stop_collecting(struct worker *worker, struct slot *slot)
{
    job_collect(&slot->job);
    if (slot->job.output_fd >= 0)
        account_open_output(worker, slot, LONGEST_COLLECTING);
    judge(worker, slot);
}

static void launch(struct worker *worker, struct slot *slot, emberq_slice payload)
{
    const struct settings *settings = worker->session.settings;
    struct job_input input = {
        .payload = payload,
        .deliveries = slot->message.deliveries,
        .slot = (unsigned)(slot - worker->slots),
        .gpu = slot->gpu,
        .mask = worker->job_mask,
    };

    if (job_has_placeholder(settings) && memchr(payload.data, '\0', payload.size)) {
        bury(worker, slot, "has a NUL in an argument (without {} it would go to stdin)");
        return;
    }

    int result = job_start(&slot->job, settings, &input);

    if (result < 0)
        judge_start(worker, slot, -result);
    else
        enter(slot, SLOT_RUNNING, EMBERQ_FOREVER);
}

/* A daemon that is slow for a moment is not worth a warning, so only a second failure gets one. */
static void keep(struct worker *worker, struct slot *slot)
{
    bool failed_before = slot->pins_ring;
    int result = session_keep(&worker->session, &slot->message);

    slot->pins_ring = result < 0;
    if (result >= 0 || result == -EAGAIN || worker->warned_of_tray ||
        (result == -ETIMEDOUT && !failed_before))
        return;
    report(STATUS_DONE, "long jobs may hold up producers: %s", emberq_error());
    worker->warned_of_tray = true;
}

void slot_start(struct worker *worker, struct slot *slot)
{
    const struct settings *settings = worker->session.settings;
    const struct framing *framing = &worker->session.framing;
    bool is_as_it_is =
        GIVEN(settings, JOB_FORMAT) ? framing->format == FORMAT_RAW : !framing->layout;
    bool drops_end = job_has_placeholder(settings) && framing->format != FORMAT_FRAMED;
    emberq_message *message = &slot->message;
    struct buffer line = {0};
    struct problem problem;

    worker->busy++;
    slot->began = monotonic_ns();
    slot->job.outcome = (struct outcome){0};
    keep(worker, slot);

    /* The last try that --retries allows may have been cut short by chance, but hardly the next. */
    if (is_past_retries(worker, slot, 2))
        bury(worker, slot, "is not started again, as it may be what ends its workers");
    else if (is_as_it_is)
        launch(worker, slot, (emberq_slice){message->data, message->size});
    else if (encode_message(framing, message, &line, &problem))
        launch(worker, slot, (emberq_slice){line.data, line.size - drops_end});
    else
        give_up(worker, slot, report(STATUS_FAILED, "%s (it is still queued)", problem.text),
                EMBERQ_UNREAD);
    buffer_free(&line);
}

/* Polls, because a blocking push would leave the other jobs' pipes unread. */
static void await_target(struct worker *worker, struct slot *slot, const char *target, bool is_full)
{
    int64_t timeout = worker->session.settings->timeout;
    int64_t waited = monotonic_ns() - slot->since;
    const char *goal = is_full ? "room in" : "the daemon to open";

    if (worker->ending) {
        settle(worker, slot, EMBERQ_NACK);
    } else if (timeout >= 0 && waited >= timeout) {
        give_up(worker, slot,
                report(is_full ? STATUS_TIMED_OUT : STATUS_FAILED,
                       "timed out waiting for %s '%s' (the message is still queued)", goal, target),
                EMBERQ_NACK);
    } else {
        slot->due = clock_after(MILLISECOND + (waited < LONGEST_POLL ? waited : LONGEST_POLL));
        if (waited >= SECOND)
            notice_show("waiting for %s '%s'", goal, target);
    }
}

/* A caller hears of the failure itself, and must not wait until somebody makes room. */
static void skip_burial(struct worker *worker, struct slot *slot)
{
    report(STATUS_DONE,
           "cannot push to '%s': %s; the caller gets its error, but the request is not kept",
           worker->dead_letters.name, emberq_error());
    worker->unburied++;
    settle(worker, slot, EMBERQ_ACK);
}

static void forward(struct worker *worker, struct slot *slot)
{
    bool burying = slot->state == SLOT_BURYING;
    const char *target = burying ? worker->dead_letters.name : worker->session.settings->output;
    int result =
        burying
            ? dead_letters_push(&worker->dead_letters,
                                (emberq_slice){slot->message.data, slot->message.size}, 0)
            : emberq_push(worker->output.queue, slot->job.output.data, slot->job.output.size, 0);

    /* A worker outlasts a restart of the daemon, as every open handle does. */
    if (result == -EAGAIN || result == -ECONNREFUSED || result == -ETIMEDOUT) {
        if (GIVEN(worker->session.settings, REPLY))
            skip_burial(worker, slot);
        else
            await_target(worker, slot, target, result == -EAGAIN);
        return;
    }
    notice_clear();
    if (result < 0)
        give_up(worker, slot,
                report(STATUS_FAILED, "cannot push to '%s': %s (the message is still queued)",
                       target, emberq_error()),
                EMBERQ_NACK);
    else
        settle(worker, slot, EMBERQ_ACK);
    worker->buried += burying && !result;
}

int64_t slot_due(const struct worker *worker, const struct slot *slot)
{
    int64_t next_keep = slot->pins_ring ? worker->session.next_keep : INT64_MAX;

    if (slot->state == SLOT_FREE)
        return INT64_MAX;
    return next_keep < slot->due ? next_keep : slot->due;
}

void slot_advance(struct worker *worker, struct slot *slot)
{
    if (slot->pins_ring)
        keep(worker, slot);
    if (slot->state == SLOT_COLLECTING && (slot->job.output_fd < 0 || monotonic_ns() >= slot->due))
        stop_collecting(worker, slot);

    bool due = monotonic_ns() >= slot->due;

    if (slot->state == SLOT_RESTING && (due || worker->draining))
        settle(worker, slot, EMBERQ_NACK);
    else if ((slot->state == SLOT_PUBLISHING || slot->state == SLOT_BURYING) && due)
        forward(worker, slot);
}
