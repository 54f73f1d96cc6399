/* Exit statuses, and the one line on stderr that goes with each failure. */
#pragma once

#include "cli/notice.h"

enum status {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_TIMED_OUT,
    STATUS_ENDED,
};

/* Prints "emberq: ..." as one line, whatever bytes it quotes, and returns `status`. */
__attribute__((format(printf, 2, 3))) int report(int status, const char *format, ...);

/* Turns a library call's result into a status, and reports a failure. Not for waits. */
int report_result(int result);

/* The same for a call that talks to the daemon. */
#define ASK_DAEMON(call) (notice_await_daemon(), report_result(call))

/* Reports that writing messages to stdout failed with this errno. */
int report_output_error(int error);

/* For a program's end: flushes stdout, and returns `status` unless that has failed. */
int report_output(int status);

/* Why a call queue is no place to push to, or to take from. Each needs its name twice. */
#define REFUSED_PUSH                                                                               \
    "'%s' is a call queue, where a pushed message could get no reply; use: emberq call %s"
#define REFUSED_TAKING                                                                             \
    "'%s' is a call queue, and taking its requests would fail their callers; serve it with: "      \
    "emberq work %s --reply -- COMMAND"

static inline const char *plural(unsigned long long count)
{
    return count == 1 ? "" : "s";
}
