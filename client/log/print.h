/* Prints a log: its lines on stdout, and what it has to say of them on stderr, each in its place.
 */
#pragma once

#include <stdbool.h>

#include <emberq/emberq.h>

struct log_style {
    bool is_json;       /* so all goes to stdout */
    bool tells_of_ends; /* of runs that end in good order, too */
    uint64_t last;      /* of the lines that are there at first; UINT64_MAX for all */
    int64_t timeout;    /* of a follower's wait */
};

/* Returns the result that the reader ended with, -ENOMEM, or 0 once stdout takes no more. */
int log_print(emberq_log_reader *reader, const struct log_style *style);
