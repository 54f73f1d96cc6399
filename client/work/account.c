#include "work/account.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#include <cjson/cJSON.h>

#include "cli/output.h"
#include "cli/report.h"
#include "clock.h"
#include "describe.h"
#include "format/encoder.h"
#include "format/utf8.h"

#define LONGEST_LOGGED 4096

int account_open(struct worker *worker, const struct settings *settings)
{
    if (!settings->joblog)
        return STATUS_DONE;
    worker->joblog = open(settings->joblog, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (worker->joblog >= 0)
        return STATUS_DONE;
    return report(STATUS_FAILED, "cannot open the job log %s: %s", settings->joblog,
                  strerror(errno));
}

struct problem account_explain(const struct worker *worker, const struct job *job)
{
    int status = job->outcome.status;
    struct problem cause;

    if (job->overflowed && worker->output.opening.record_size)
        problem_set(&cause, "printed over %zu bytes for a record of %" PRIu64, job->output_limit,
                    worker->output.opening.record_size);
    else if (job->overflowed && GIVEN(worker->session.settings, REPLY))
        problem_set(&cause, "printed more than the --max-reply of %zu bytes", job->output_limit);
    else if (job->overflowed)
        problem_set(&cause, "printed more than the output queue's limit of %zu bytes",
                    job->output_limit);
    else if (job->outcome.kind == OUTCOME_TIMED_OUT)
        problem_set(&cause, "timed out after %s",
                    describe_duration(worker->session.settings->job_timeout).text);
    else if (job->outcome.kind != OUTCOME_EXITED)
        problem_set(&cause, "lost its keeper process");
    else if (WIFSIGNALED(status))
        problem_set(&cause, "died of signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    else
        problem_set(&cause, "failed with status %d", WEXITSTATUS(status));
    return cause;
}

/* A struct as an object, short text as a string, and anything else as null. */
static cJSON *message_value(const struct framing *framing, const emberq_message *message)
{
    struct buffer text = {0};
    struct problem problem;
    cJSON *value = NULL;

    if (message->size > LONGEST_LOGGED)
        return cJSON_CreateNull();
    if (framing->layout && encode_message(framing, message, &text, &problem)) {
        text.data[text.size - 1] = '\0';
        value = cJSON_CreateRaw(text.data);
    } else if (utf8_is_text(message->data, message->size)) {
        buffer_printf(&text, "%.*s", (int)message->size, (const char *)message->data);
        value = cJSON_CreateString(text.data);
    }
    buffer_free(&text);
    return value ? value : cJSON_CreateNull();
}

static cJSON *number_if(bool known, double number)
{
    return known ? cJSON_CreateNumber(number) : cJSON_CreateNull();
}

static cJSON *text_if_any(const char *text)
{
    return text ? cJSON_CreateString(text) : cJSON_CreateNull();
}

static double in_seconds(int64_t nanoseconds)
{
    int64_t milliseconds = nanoseconds / MILLISECOND;

    return (double)milliseconds / 1000;
}

static cJSON *describe_try(const struct worker *worker, const struct slot *slot, const char *result,
                           const char *cause)
{
    int64_t lasted = monotonic_ns() - slot->began;
    int status = slot->job.outcome.status;
    bool ended = slot->job.outcome.has_status;
    cJSON *line = cJSON_CreateObject();
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    cJSON_AddItemToObject(line, "message", message_value(&worker->session.framing, &slot->message));
    cJSON_AddNumberToObject(line, "try", slot->message.deliveries);
    cJSON_AddStringToObject(line, "result", result);
    cJSON_AddItemToObject(line, "status",
                          number_if(ended && WIFEXITED(status), WEXITSTATUS(status)));
    cJSON_AddItemToObject(line, "signal",
                          number_if(ended && WIFSIGNALED(status), WTERMSIG(status)));
    cJSON_AddItemToObject(line, "error", text_if_any(cause));
    cJSON_AddNumberToObject(line, "start", in_seconds(now.tv_sec * SECOND + now.tv_nsec - lasted));
    cJSON_AddNumberToObject(line, "seconds", in_seconds(lasted));
    cJSON_AddNumberToObject(line, "slot", (double)(slot - worker->slots));
    cJSON_AddItemToObject(line, "gpu", text_if_any(slot->gpu));
    return line;
}

/* In one write, so that several workers can share a log. */
static void log_try(struct worker *worker, const struct slot *slot, const char *result,
                    const char *cause)
{
    if (worker->joblog < 0)
        return;

    cJSON *line = describe_try(worker, slot, result, cause);
    char *text = cJSON_PrintUnformatted(line);
    int error = -ENOMEM;

    if (text) {
        size_t size = strlen(text);

        text[size] = '\n';
        error = output_write(worker->joblog, text, size + 1);
    }
    cJSON_free(text);
    cJSON_Delete(line);
    if (error && !worker->status)
        worker_fail(worker, report(STATUS_FAILED, "cannot write to the job log %s: %s",
                                   worker->session.settings->joblog, strerror(-error)));
}

static struct phrase name_job(const struct worker *worker, const emberq_message *message)
{
    struct phrase out;

    if (!worker->session.framing.layout && utf8_is_text(message->data, message->size))
        snprintf(out.text, sizeof out.text, "the job for '%.*s%s'", problem_excerpt(message->size),
                 (const char *)message->data,
                 (size_t)problem_excerpt(message->size) < message->size ? "..." : "");
    else
        snprintf(out.text, sizeof out.text, "the job for a message of %zu bytes", message->size);
    return out;
}

void account_done(struct worker *worker, const struct slot *slot)
{
    log_try(worker, slot, "done", NULL);
}

void account_retry(struct worker *worker, const struct slot *slot, const char *cause, int64_t rest)
{
    report(STATUS_DONE, "%s %s, on try %" PRIu32 "; it is tried again in %s",
           name_job(worker, &slot->message).text, cause, slot->message.deliveries,
           describe_duration(rest).text);
    log_try(worker, slot, "retry", cause);
}

void account_dead(struct worker *worker, const struct slot *slot, const char *cause)
{
    report(STATUS_DONE, "%s %s, on try %" PRIu32 "; it goes to '%s'",
           name_job(worker, &slot->message).text, cause, slot->message.deliveries,
           worker->dead_letters.name);
    log_try(worker, slot, "dead", cause);
}

void account_cut_short(struct worker *worker, const struct slot *slot, const char *cause)
{
    log_try(worker, slot, "retry", cause);
}

void account_open_output(const struct worker *worker, const struct slot *slot, int64_t waited)
{
    report(STATUS_DONE,
           "%s left a process that still has its stdout after %s; the result is the %zu byte%s "
           "printed so far",
           name_job(worker, &slot->message).text, describe_duration(waited).text,
           slot->job.output.size, plural(slot->job.output.size));
}
