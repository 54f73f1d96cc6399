/* Prints a log: its lines on stdout, and what it has to say of them on stderr, each in its place.
 */
#pragma once

#include <stdbool.h>

#include <emberq/emberq.h>

struct log_style {
    const char *name;
    bool is_json;      /* so all goes to stdout */
    bool expects_ends; /* so it says nothing when a run ends well, or the log is deleted */
    uint64_t last;     /* of the lines that are there at first; UINT64_MAX for all */
    int64_t timeout;   /* of a follower's wait */
};

/* Returns a status. */
int log_print(emberq_log_reader *reader, const struct log_style *style);
