/*
 * A queue's record type, as the JSON that docs/protocol.md describes. Whoever takes one from a
 * request, a reply or a queue's file has it checked here first.
 */
#pragma once

#include <stdint.h>

#define RECORD_TYPE_MAX (60 << 10) /* bytes of text; a request has room for that and the rest */

#define RECORD_SIZE_MAX (1 << 30)
#define RECORD_DEPTH_MAX 8     /* of structs within the record */
#define RECORD_FIELDS_MAX 1024 /* in one struct */
#define RECORD_NAME_MAX 63
#define RECORD_RANK_MAX 5

#define RECORD_TYPE_TOO_LONG                                                                       \
    "its description is over the fixed limit of 60k; use arrays, or fewer or shorter names"

struct cJSON;

struct record_type {
    char *text; /* one line of printable ASCII, the same for equal types; for free(3) */
    uint64_t size;
    char fault[200];
};

/* These return 0, -ENOMEM, or -EINVAL with a `fault`. After a failure `text` is NULL. */
int record_type_from_json(struct record_type *type, const struct cJSON *json);
int record_type_from_text(struct record_type *type, const char *text);

/* Whether `text` is just what those make for records of that size: 0, -ENOMEM or -EBADMSG. */
int record_type_verify(const char *text, uint64_t size);
