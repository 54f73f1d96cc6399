/* An open queue, and waits on it that honour --timeout and signals and say what they wait for. */
#pragma once

#include "cli/options.h"
#include "cstruct/layout.h"

struct session {
    const struct settings *settings;
    const char *name;
    emberq *queue;       /* NULL unless it is open */
    emberq_info opening; /* as the queue was when it was opened */

    /* See framing.h. */
    struct framing framing;
    struct layout layout; /* of the queue's record type, if that is in use */

    bool polls;          /* a wait makes a new attempt each second */
    bool reports_deaths; /* of producers, as soon as a wait learns of them */
    bool stopped;        /* a signal cut the command short */
    uint64_t deaths_reported;
    int64_t next_keep; /* after a failure, session_keep() rests until then */
};

/*
 * Opens the settings' queue, and returns a status. A role of 0 is for commands that never have a
 * message in hand: they create no queue and catch no signal. One who would push to a call queue
 * is refused, unless the settings ask for that kind.
 */
int session_open(struct session *session, const struct settings *settings, uint32_t role);

/*
 * The same for a second queue, to push to. If that has to be created it gets `record_type`, which
 * may be NULL. The status is STATUS_ENDED if it is sealed.
 */
int session_open_target(struct session *session, const struct settings *settings, const char *name,
                        const char *record_type);

/* Returns `status`, unless the session was stopped: then the process dies of that signal. */
int session_close(struct session *session, int status);

/* One library call that may wait. */
typedef int session_attempt(emberq *queue, void *context, int64_t timeout_ns);

/*
 * Repeats `attempt` while it only times out, up to `timeout`, and returns its result. That is
 * -ETIMEDOUT also for a timeout of 0, and -EINTR only when the session has been stopped.
 * `goal` completes "waiting for ... QUEUE".
 */
int session_wait(struct session *session, const char *goal, int64_t timeout,
                 session_attempt *attempt, void *context);

/* Acquires up to `count` messages in that way. */
int session_acquire(struct session *session, emberq_message *messages, size_t count,
                    int64_t timeout);

/*
 * Lowers `*most` to the number of messages that wait now, and returns a status. A command that
 * stops there ends however fast others push, even if they push what it has taken.
 */
int session_count_waiting(struct session *session, uint64_t *most);

/*
 * emberq_keep() for one who has better things to do than wait for the daemon. After a failure the
 * message is still held, only at the ring's expense, and for a second the result is just -EAGAIN.
 */
int session_keep(struct session *session, emberq_message *message);

/* Carries out a pending Ctrl-Z, and returns whether a signal has stopped the session. */
bool session_checkpoint(struct session *session);

/* For consumers of a whole stream: says if it is over already, or else of each dead producer. */
void session_follow(struct session *session);

/* Reports why a consumer's wait failed, and returns the status. */
int session_report_empty(const struct session *session, int result);

/* --max-reply; by default `usual`, or the queue's largest message if that is more. */
size_t session_max_reply(const struct session *session, size_t usual);

emberq_info session_info(const struct session *session);
