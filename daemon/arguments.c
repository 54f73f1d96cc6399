#include "arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cjson/cJSON.h>

#include "common/figures.h"
#include "common/record_type.h"
#include "common/units.h"
#include "core/file.h"

typedef int field_reader(struct arguments *arguments, enum field field, const cJSON *item,
                         struct refusal *refusal);

static field_reader read_verb, read_name, read_size, read_mode, read_number, read_flag,
    read_record_type, read_kind;

#define SETTING_FIELD(field, key, name, kind, most) [FIELD_##name] = {key, read_##kind, 1, most},

static const struct {
    const char *key;
    field_reader *read;
    uint64_t least;
    uint64_t most;
} fields[FIELD_COUNT] = {
    QUEUE_FIGURES(SKIP, SKIP, SETTING_FIELD) /* and the rest: */
        [FIELD_REQUEST] = {"request", read_verb, 0, 0},
    [FIELD_NAME] = {"name", read_name, 0, 0},
    [FIELD_MODE] = {"mode", read_mode, 0, 0},
    [FIELD_GROUP] = {"group", read_number, 0, UINT32_MAX - 1},
    [FIELD_RECORD_TYPE] = {"record_type", read_record_type, 0, 0},
    [FIELD_KIND] = {"kind", read_kind, 0, 0},
    [FIELD_FRESH] = {"fresh", read_flag, 0, 0},
    [FIELD_CREATE] = {"create", read_flag, 0, 0},
    [FIELD_LAYOUT] = {"layout", read_number, 0, UINT32_MAX},
    [FIELD_FILE] = {"file", read_number, 0, UINT32_MAX},
    [FIELD_SEAT] = {"seat", read_number, 0, EMBERQ_SEATS - 1},
    [FIELD_SLOTS] = {"slots", read_number, 2, TRAY_SLOTS_MAX},
    [FIELD_INBOX] = {"inbox", read_flag, 0, 0},
    [FIELD_REMOVE] = {"remove", read_flag, 0, 0},
};

static int read_verb(struct arguments *arguments, enum field field, const cJSON *item,
                     struct refusal *refusal)
{
    if (!cJSON_IsString(item))
        return refuse(refusal, EINVAL, "\"%s\" must be a string", fields[field].key);
    snprintf(arguments->verb, sizeof arguments->verb, "%s", item->valuestring);
    return 0;
}

static int read_name(struct arguments *arguments, enum field field, const cJSON *item,
                     struct refusal *refusal)
{
    if (!cJSON_IsString(item) || !name_is_valid(item->valuestring))
        return refuse(refusal, EINVAL, "bad queue %s; " NAME_RULE, fields[field].key);
    snprintf(arguments->name, sizeof arguments->name, "%s", item->valuestring);
    return 0;
}

/* Anything too large for a field, infinity too, comes out as UINT64_MAX. */
static bool whole_number(const cJSON *item, uint64_t *value)
{
    if (!cJSON_IsNumber(item) || item->valuedouble < 0)
        return false;
    *value = item->valuedouble < 0x1p53 ? (uint64_t)item->valuedouble : UINT64_MAX;
    return *value == UINT64_MAX || (double)*value == item->valuedouble;
}

static int read_number(struct arguments *arguments, enum field field, const cJSON *item,
                       struct refusal *refusal)
{
    uint64_t *value = &arguments->values[field];

    if (!whole_number(item, value) || *value < fields[field].least || *value > fields[field].most)
        return refuse(refusal, EINVAL, "\"%s\" must be a whole number from %" PRIu64 " to %" PRIu64,
                      fields[field].key, fields[field].least, fields[field].most);
    return 0;
}

static int read_size(struct arguments *arguments, enum field field, const cJSON *item,
                     struct refusal *refusal)
{
    uint64_t *value = &arguments->values[field];
    bool is_size = cJSON_IsString(item) ? units_parse_size(item->valuestring, value)
                                        : whole_number(item, value);

    if (!is_size || *value < fields[field].least)
        return refuse(refusal, EINVAL, "\"%s\" must be a size above 0, such as 4096 or \"8M\"",
                      fields[field].key);
    if (*value > fields[field].most)
        return refuse(refusal, EINVAL, "that %s is over the fixed limit of %s; ask for less",
                      field == FIELD_SIZE ? "size" : "message size",
                      units_size(fields[field].most).text);
    return 0;
}

static int read_mode(struct arguments *arguments, enum field field, const cJSON *item,
                     struct refusal *refusal)
{
    const char *text = cJSON_GetStringValue(item);

    if (!text || !*text || text[strspn(text, "01234567")] || strtoul(text, NULL, 8) > 0777)
        return refuse(refusal, EINVAL, "the mode must be octal text, such as \"0660\"");

    uint64_t mode = arguments->values[field] = strtoul(text, NULL, 8) & 0666;

    if ((mode & 0600) != 0600 || (mode & 0444) >> 1 != (mode & 0222))
        return refuse(refusal, EINVAL,
                      "mode %.8s cannot be honoured, since even a pop writes to the queue; use "
                      "0600, 0660 or 0666",
                      text);
    return 0;
}

static int read_flag(struct arguments *arguments, enum field field, const cJSON *item,
                     struct refusal *refusal)
{
    if (!cJSON_IsBool(item))
        return refuse(refusal, EINVAL, "\"%s\" must be true or false", fields[field].key);
    arguments->values[field] = cJSON_IsTrue(item);
    return 0;
}

static int read_record_type(struct arguments *arguments, enum field field, const cJSON *item,
                            struct refusal *refusal)
{
    struct record_type type;
    int error = record_type_from_json(&type, item);

    if (error)
        return error == -EINVAL ? refuse(refusal, EINVAL, "bad record type: %s", type.fault)
                                : refuse_system(refusal, -error, "read the request");
    arguments->record_type = type.text;
    arguments->values[field] = type.size;
    return 0;
}

/* Its value is the feature that such a queue has. */
static int read_kind(struct arguments *arguments, enum field field, const cJSON *item,
                     struct refusal *refusal)
{
    const char *kind = cJSON_IsString(item) ? item->valuestring : "";

    arguments->values[field] = !strcmp(kind, "log")     ? FEATURE_LOG
                               : !strcmp(kind, "calls") ? FEATURE_CALLS
                                                        : 0;
    if (!arguments->values[field])
        return refuse(refusal, EINVAL,
                      "\"%s\" must be \"log\" or \"calls\", or left out for a plain queue",
                      fields[field].key);
    return 0;
}

static int read_field(struct arguments *arguments, const cJSON *item, struct refusal *refusal)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (strcmp(item->string, fields[field].key) != 0)
            continue;
        if (arguments->present & 1U << field)
            return refuse(refusal, EINVAL, "\"%s\" is given twice", fields[field].key);
        arguments->present |= 1U << field;
        return fields[field].read(arguments, field, item, refusal);
    }
    return refuse(refusal, EINVAL, "unknown field \"%.40s\"", item->string);
}

/* cJSON would cut the string short there and say nothing. */
static bool is_bad_escape(const char *escape)
{
    return escape[1] == 'u' &&
           (strspn(escape + 2, "0123456789abcdefABCDEF") < 4 || !strncmp(escape + 2, "0000", 4));
}

/* No name or value needs more than ASCII, so there is no UTF-8 to check. */
static int screen(const char *line, size_t length, struct refusal *refusal)
{
    bool in_string = false;
    bool escaped = false;
    int depth = 0;

    for (size_t i = 0; i < length; i++) {
        unsigned char c = line[i];

        if (c > '~' || (c < ' ' && (in_string || (c != '\t' && c != '\r'))))
            return refuse(refusal, EINVAL, "byte %zu of the request is not printable ASCII", i + 1);
        in_string ^= c == '"' && !escaped;
        escaped = in_string && !escaped && c == '\\';
        if (escaped && is_bad_escape(line + i))
            return refuse(refusal, EINVAL, "the \\u at byte %zu is malformed or NUL", i + 1);
        if (!in_string)
            depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        if (depth > NESTING_MAX)
            return refuse(refusal, EINVAL,
                          "the request is nested past the fixed limit of %d levels", NESTING_MAX);
    }
    return 0;
}

int arguments_parse(struct arguments *arguments, const char *line, size_t length,
                    struct refusal *refusal)
{
    int error = screen(line, length, refusal);

    *arguments = (struct arguments){0};
    if (error)
        return error;

    cJSON *request = cJSON_ParseWithOpts(line, NULL, true);

    if (!cJSON_IsObject(request))
        error = refuse(refusal, EINVAL,
                       "a request is one JSON object on a line, such as {\"request\":\"list\"}");
    for (const cJSON *item = error ? NULL : request->child; item && !error; item = item->next)
        error = read_field(arguments, item, refusal);
    cJSON_Delete(request);
    if (!error && !(arguments->present & HAS(REQUEST)))
        return refuse(refusal, EINVAL, "the field \"request\" is missing");
    return error;
}

int arguments_check(const struct arguments *arguments, uint32_t required, uint32_t optional,
                    struct refusal *refusal)
{
    uint32_t missing = required & ~arguments->present;
    uint32_t extra = arguments->present & ~(HAS(REQUEST) | required | optional);

    if (missing)
        return refuse(refusal, EINVAL, "\"%s\" needs the field \"%s\"", arguments->verb,
                      fields[__builtin_ctz(missing)].key);
    if (extra)
        return refuse(refusal, EINVAL, "\"%s\" takes no field \"%s\"", arguments->verb,
                      fields[__builtin_ctz(extra)].key);
    return 0;
}
