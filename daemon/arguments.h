/* Reading a request's line, more strictly than cJSON does by itself. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/wire.h"
#include "refusal.h"

#define REQUEST_MAX 65536
#define NESTING_MAX 32

enum field {
    FIELD_REQUEST,
    FIELD_NAME,
    FIELD_SIZE,
    FIELD_MAX_MESSAGE,
    FIELD_MODE,
    FIELD_GROUP,
    FIELD_PRODUCERS,
    FIELD_RECORD_TYPE,
    FIELD_KIND,
    FIELD_FRESH,
    FIELD_CREATE,
    FIELD_LAYOUT,
    FIELD_FILE,
    FIELD_SEAT,
    FIELD_SLOTS,
    FIELD_INBOX,
    FIELD_REMOVE,
    FIELD_COUNT,
};

#define HAS(field) (1U << FIELD_##field)

struct arguments {
    uint32_t present;             /* HAS() bits */
    uint64_t values[FIELD_COUNT]; /* of numbers and flags, and a record's size; 0 if absent */
    char verb[32];
    char name[NAME_MAX_LENGTH + 1];
    char *record_type; /* or NULL */
};

/* `line[length]` is NUL. The caller frees `record_type`, after a failure too. */
int arguments_parse(struct arguments *arguments, const char *line, size_t length,
                    struct refusal *refusal);

/* Checks which fields there are, beside "request". */
int arguments_check(const struct arguments *arguments, uint32_t required, uint32_t optional,
                    struct refusal *refusal);
