/* What both ends of the control protocol agree on, beside JSON. */
#pragma once

#include <stdbool.h>

#include <emberq/detail/layout.h>

#define NAME_MAX_LENGTH 64
#define NAME_RULE "use 1 to 64 letters, digits, '.', '_' and '-', starting with a letter or digit"

/* A queue's other regions are kept for trays, or callers could lock out their own servers. */
#define INBOXES_MAX (EMBERQ_REGIONS - EMBERQ_RINGS - 16)

/*
 * Ends the line of a request that is void once its client has hung up. It is white space, which a
 * daemon of release 0.1 passes over, where it would refuse a new field.
 */
#define WHILE_AWAITED '\t'

bool name_is_valid(const char *name);

/* Errors travel by name, such as "ENOENT". One that is not in the list is "EIO". */
const char *wire_error_name(int error);
int wire_error_number(const char *name);

/* Replaces all but printable ASCII with '?', for text that is to be shown and is not trusted. */
void text_make_printable(char *text);

/* The library and the daemon both say this. It takes the queue's name twice. */
#define TAKES_NO_CALLS                                                                             \
    "queue '%s' takes no calls; use another name, or replace it with an empty one that does: "     \
    "emberq create %s --calls --fresh"
