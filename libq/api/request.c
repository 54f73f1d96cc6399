/* Building requests and reading replies. control.c sends them. */
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/control.h"
#include "api/error.h"
#include "common/figures.h"
#include "common/record_type.h"
#include "common/units.h"
#include "common/wire.h"

static void request_check(cJSON **request, const cJSON *added)
{
    if (!added) {
        cJSON_Delete(*request);
        *request = NULL;
    }
}

/* As digits: cJSON would print a large number with an exponent, and wrongly. */
void request_add_number(cJSON **request, const char *key, uint64_t value)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%" PRIu64, value);
    request_check(request, cJSON_AddRawToObject(*request, key, digits));
}

void request_add_text(cJSON **request, const char *key, const char *text)
{
    request_check(request, cJSON_AddStringToObject(*request, key, text));
}

void request_add_true(cJSON **request, const char *key)
{
    request_check(request, cJSON_AddTrueToObject(*request, key));
}

void request_add_kind(cJSON **request, const emberq_options *options)
{
    if (options->flags & EMBERQ_KIND_LOG)
        request_add_text(request, "kind", "log");
    if (options->flags & EMBERQ_KIND_CALLS)
        request_add_text(request, "kind", "calls");
}

int request_new(cJSON **request, const char *verb, const char *name)
{
    if (!name || !name_is_valid(name))
        return fail(-EINVAL, "bad queue name '%.80s'; " NAME_RULE, name ? name : "");
    *request = cJSON_CreateObject();
    request_add_text(request, "request", verb);
    request_add_text(request, "name", name);
    return 0;
}

static int find_group(const char *name, uint64_t *gid)
{
    struct group group;
    struct group *found = NULL;
    int error = ERANGE;

    if (units_parse_count(name, gid))
        return 0;
    for (size_t size = 4096; error == ERANGE || error == EINTR; size *= error == ERANGE ? 4 : 1) {
        char *buffer = malloc(size);

        if (!buffer)
            return fail_out_of_memory();
        error = getgrnam_r(name, &group, buffer, size, &found);
        free(buffer);
    }
    if (!found)
        return fail(-EINVAL, "there is no group '%.80s'; `id` shows yours", name);
    *gid = group.gr_gid;
    return 0;
}

#define ADD_SETTING(field, key, ...)                                                               \
    if (options->field)                                                                            \
        request_add_number(request, key, options->field);

static int add_record_type(cJSON **request, const char *text, uint64_t *size)
{
    struct record_type type;
    int error = record_type_from_text(&type, text);

    if (error)
        return error == -EINVAL ? fail(error, "bad record type: %s", type.fault)
                                : fail_out_of_memory();
    request_check(request, cJSON_AddRawToObject(*request, "record_type", type.text));
    free(type.text);
    *size = type.size;
    return 0;
}

int request_add_settings(cJSON **request, struct call *call, const emberq_options *options)
{
    uint64_t largest = options->max_message;
    uint64_t gid = 0;
    int error = options->group ? find_group(options->group, &gid) : 0;

    if (!error && options->record_type)
        error = add_record_type(request, options->record_type, &largest);
    if (error) {
        cJSON_Delete(*request);
        return error;
    }
    if (options->group)
        request_add_number(request, "group", gid);
    if (options->mode) {
        char octal[16];

        snprintf(octal, sizeof octal, "%04o", options->mode);
        request_add_text(request, "mode", octal);
    }
    QUEUE_FIGURES(SKIP, SKIP, ADD_SETTING)
    call->bytes = options->ring_size | largest * 4;
    return 0;
}

uint64_t reply_number(const cJSON *object, const char *key)
{
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);

    if (cJSON_IsNumber(item) && item->valuedouble >= 0 && item->valuedouble < 0x1p64)
        return (uint64_t)item->valuedouble;
    return cJSON_IsTrue(item);
}

const char *reply_text(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key));
}
