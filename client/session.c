#include "session.h"

#include <errno.h>
#include <inttypes.h>

#include "cli/report.h"
#include "cli/signals.h"
#include "clock.h"
#include "describe.h"

#define TRAY_PATIENCE (100 * MILLISECOND)

emberq_info session_info(const struct session *session)
{
    emberq_info info = {.size = sizeof info};

    emberq_get_info(session->queue, &info);
    return info;
}

size_t session_max_reply(const struct session *session, size_t usual)
{
    uint64_t largest = session->opening.max_message;

    if (session->settings->max_reply)
        return session->settings->max_reply;
    return largest > usual ? largest : usual;
}

/*
 * A handle waits as long for a tray as it would for its opening. So a consumer's is opened in
 * haste, and with the usual patience only if the daemon is too slow for that.
 */
static int open_queue(emberq **queue, const char *name, const emberq_options *options)
{
    emberq_options hasty = *options;

    if (options->role != EMBERQ_POP)
        return emberq_open(queue, name, options);
    hasty.daemon_timeout_ns = TRAY_PATIENCE;

    int result = emberq_open(queue, name, &hasty);
    bool needs_time = result == -ETIMEDOUT || result == -ECONNREFUSED;

    return needs_time ? emberq_open(queue, name, options) : result;
}

static int open_named(struct session *session, const struct settings *settings, const char *name,
                      uint32_t role, const char *record_type)
{
    emberq_options options = settings->library;

    options.record_type = record_type;
    options.role = role;
    options.flags |= role ? 0 : EMBERQ_NO_CREATE;
    *session = (struct session){.settings = settings, .name = name};

    int status = ASK_DAEMON(open_queue(&session->queue, name, &options));

    if (status)
        return status;
    session->opening = session_info(session);
    if (role == EMBERQ_PUSH && session->opening.kind & ~options.flags & EMBERQ_KIND_CALLS)
        return session_close(session, report(STATUS_FAILED, REFUSED_PUSH, name, name));
    if (role)
        signals_catch(session->queue);
    return STATUS_DONE;
}

int session_open(struct session *session, const struct settings *settings, uint32_t role)
{
    return open_named(session, settings, settings->queue, role, NULL);
}

int session_open_target(struct session *session, const struct settings *settings, const char *name,
                        const char *record_type)
{
    int status = open_named(session, settings, name, EMBERQ_PUSH, record_type);

    if (status || !session->opening.sealed)
        return status;
    return report(
        STATUS_ENDED,
        "'%s' is sealed; name another, or replace it with an empty one: emberq create %s --fresh",
        name, name);
}

static int count_down(void *left, const emberq_message *message)
{
    (void)message;
    return !--*(uint64_t *)left;
}

int session_count_waiting(struct session *session, uint64_t *most)
{
    uint64_t left = *most;
    int result = left ? emberq_peek(session->queue, count_down, &left) : 0;

    *most -= left;
    return report_result(result);
}

int session_keep(struct session *session, emberq_message *message)
{
    if (monotonic_ns() < session->next_keep)
        return -EAGAIN;

    int result = emberq_keep(session->queue, message, 1);

    if (result < 0)
        session->next_keep = clock_after(SECOND);
    return result;
}

static void report_deaths(struct session *session)
{
    if (!session->reports_deaths)
        return;

    uint64_t deaths = session_info(session).producer_deaths;

    if (deaths <= session->deaths_reported)
        return;
    report(STATUS_DONE, "%" PRIu64 " producer%s of '%s' died, so the stream may be incomplete",
           deaths - session->deaths_reported, plural(deaths - session->deaths_reported),
           session->name);
    session->deaths_reported = deaths;
}

void session_follow(struct session *session)
{
    const char *name = session->name;

    session->polls = true;

    /* A caller that dies takes only its own call with it. */
    session->reports_deaths = !session->opening.ended && session->opening.kind != EMBERQ_KIND_CALLS;
    report_deaths(session);
    if (session->opening.ended)
        report(
            STATUS_DONE,
            "the stream of '%s' had already ended; 'emberq create %s --fresh%s' starts a new one",
            name, name, describe_kind_option(session->opening.kind));
}

int session_close(struct session *session, int status)
{
    report_deaths(session);
    notice_clear();
    signals_forget_queue();
    emberq_close(session->queue);
    session->queue = NULL;
    layout_free(&session->layout);
    if (session->stopped)
        signals_die();
    return status;
}

bool session_checkpoint(struct session *session)
{
    session->stopped = signals_checkpoint() > 0;
    return session->stopped;
}

int session_wait(struct session *session, const char *goal, int64_t timeout,
                 session_attempt *attempt, void *context)
{
    int64_t slice = session->polls || notice_is_possible() ? SECOND : 3600 * SECOND;
    int64_t began = monotonic_ns();
    int64_t waited = 0;
    int result;

    for (;;) {
        bool last = timeout >= 0 && timeout - waited <= slice;
        int64_t left = timeout > waited ? timeout - waited : 0;

        result = session_checkpoint(session)
                     ? -EINTR
                     : attempt(session->queue, context, last ? left : slice);
        if (result == -EAGAIN && last)
            result = -ETIMEDOUT;
        if (result == -EINTR ? session->stopped : result != -ETIMEDOUT || last)
            break;
        waited = monotonic_ns() - began;
        report_deaths(session);
        if (waited >= SECOND)
            notice_show("waiting for %s '%s' (%s)", goal, session->name,
                        describe_duration(waited / SECOND * SECOND).text);
    }
    if (waited)
        notice_clear();
    return result;
}

struct acquisition {
    emberq_message *messages;
    size_t count;
};

static int attempt_acquire(emberq *queue, void *context, int64_t timeout_ns)
{
    const struct acquisition *wanted = context;

    return emberq_acquire_batch(queue, wanted->messages, wanted->count, timeout_ns);
}

int session_acquire(struct session *session, emberq_message *messages, size_t count,
                    int64_t timeout)
{
    return session_wait(session, "a message in", timeout, attempt_acquire,
                        &(struct acquisition){messages, count});
}

int session_report_empty(const struct session *session, int result)
{
    const char *name = session->name;
    int64_t timeout = session->settings->timeout;

    if (result == -EINTR)
        return STATUS_FAILED;
    if (result == -EPIPE)
        return report(STATUS_ENDED,
                      "the stream of '%s' has ended; 'emberq create %s --fresh%s' starts a new one",
                      name, name, describe_kind_option(session->opening.kind));
    if (result != -ETIMEDOUT)
        return report_result(result);
    if (timeout <= 0)
        return report(STATUS_TIMED_OUT, "'%s' is empty", name);
    return report(STATUS_TIMED_OUT, "timed out: '%s' stayed empty for %s", name,
                  describe_duration(timeout).text);
}
