/* Prints a log: its lines on stdout, and in their place on stderr what it has to say of them. */
#pragma once

#include <stdbool.h>

#include <emberq/emberq.h>

#define ALL_LINES UINT64_MAX

struct log_style {
    const char *name;
    bool is_json;      /* so all goes to stdout */
    bool expects_ends; /* so it says nothing when a run ends well, or the log is deleted */
    uint64_t last;     /* of the lines that are there at first */
    int64_t timeout;   /* of a follower's wait */
    int hurry;         /* 0, or a blocked signal after which it prints only the log's last lines */
};

/* Returns a status. */
int log_print(emberq_log_reader *reader, const struct log_style *style);
