/* From a record's words to what a reader gives out. */
#pragma once

#include <emberq/emberq.h>

#include "log/text.h"
#include "log/view.h"

#define KNOWN_SITES 256

/* A site's entry, once it has been checked. */
struct site {
    uint64_t salt; /* of its side */
    uint32_t slot;
    uint32_t line;
    uint64_t epoch;
    const char *file; /* NULL while this is empty */
    const char *format;
    const char *condition;
    char text[EMBERQ_LOG_SITE_BYTES + 3];
};

/* Zeroed, it is ready. */
struct line_maker {
    struct site sites[KNOWN_SITES];
    struct log_text text;
};

/* Fills in what `record` says, in texts that last until the next call. False if it has no site. */
bool line_make(struct line_maker *maker, const struct side_place *side,
               const struct log_record *record, emberq_log_record *line);
