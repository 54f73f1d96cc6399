/*
 * Just enough JSON for messages, read strictly and in place. cJSON will not do here: it cuts
 * strings at \u0000, checks no UTF-8, and passes every number through a double.
 */
#pragma once

#include <string.h>

#include "format/problem.h"

/* A cursor over one line. Calls that return false have described why in `problem`. */
struct json {
    char *at;
    char *end;
    struct problem *problem;
};

struct json_text {
    char *data;
    size_t size;
};

/* Skips white space and returns the next byte, or -1 at the end. */
int json_peek(struct json *json);

/* Steps over `word` if it comes next. Its absence is no error. */
bool json_accept(struct json *json, const char *word);

/* Fails, saying that `what` should have come next. */
bool json_expected(struct json *json, const char *what);

/* Unescapes over the input's own bytes. */
bool json_read_string(struct json *json, struct json_text *string);
bool json_read_base64(struct json *json, struct json_text *bytes);

/* Checks a number's grammar and returns it as it was written. */
bool json_read_number(struct json *json, struct json_text *number);

/* Reads an object. `member` is called at each value, and reads it. */
typedef bool json_member_reader(void *context, struct json *json, struct json_text key);
bool json_read_object(struct json *json, json_member_reader *member, void *context);

/* The same for an object that must be all that is left. */
bool json_read_line(struct json *json, json_member_reader *member, void *context);

static inline bool json_text_is(struct json_text text, const char *word)
{
    return text.size == strlen(word) && !memcmp(text.data, word, text.size);
}

/* What either of the next two may write for `size` bytes. Each returns the end of what it wrote. */
#define JSON_ROOM(size) (JSON_GROWTH * (size) + 16)
#define JSON_GROWTH 6 /* a byte may become \u00XX */

#define JSON_SLACK ((size_t)64 * 1024) /* what a reader allows for keys and white space */

/* Copies a start of the text that is printable ASCII and needs no escape, and returns its size. */
size_t json_copy_plain(char *out, const char *text, size_t size);

/* Quotes and escapes. Returns NULL unless the bytes are UTF-8 with no NUL. */
char *json_put_string(char *out, const char *text, size_t size);

/* Opens an object and writes its "base64" member; the caller closes it. */
char *json_put_base64_member(char *out, const void *data, size_t size);
