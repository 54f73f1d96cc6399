/* The management calls: one request each. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/control.h"
#include "api/error.h"
#include "api/options.h"
#include "common/figures.h"
#include "common/percent.h"
#include "common/record_type.h"

static int begin(struct call *call, emberq_options *options, const emberq_options *given)
{
    int error = options_copy(options, given);

    call_begin(call, options->dir, options->daemon_timeout_ns);
    return error;
}

/* A request that has nothing but a name. The caller ends the call. */
static int ask(struct call *call, const char *verb, const char *name, const emberq_options *given)
{
    emberq_options options;
    cJSON *request;
    int error = begin(call, &options, given);

    if (!error)
        error = request_new(&request, verb, name);
    return error ? error : call_send(call, request);
}

int emberq_create(const char *name, const emberq_options *options)
{
    emberq_options settings;
    struct call call;
    cJSON *request;
    int error = begin(&call, &settings, options);

    if (!error)
        error = request_new(&request, "create", name);
    if (!error)
        error = request_add_settings(&request, &call, &settings);
    if (error)
        return error;
    if (settings.flags & EMBERQ_FRESH)
        request_add_true(&request, "fresh");
    request_add_kind(&request, &settings);
    error = call_send(&call, request);
    call_end(&call);
    return error;
}

int emberq_delete(const char *name, const emberq_options *options)
{
    struct call call;
    int error = ask(&call, "delete", name, options);

    call_end(&call);
    return error == -ENOENT && call.repeated ? 0 : error;
}

int emberq_purge(const char *name, const emberq_options *options, uint64_t *dropped)
{
    struct call call;
    int error = ask(&call, "purge", name, options);

    if (dropped)
        *dropped = reply_number(call.reply, "dropped");
    call_end(&call);
    return error;
}

int emberq_control(char **reply, const char *request, const emberq_options *options)
{
    emberq_options settings;
    struct call call;
    int error = begin(&call, &settings, options);

    if (error)
        return error;
    if (!reply)
        return fail_plainly(-EINVAL, "emberq_control needs a place for the reply");
    if (!request || strchr(request, '\n') || !request[strspn(request, " \t\r")])
        return fail_plainly(-EINVAL, "a control request is one line of JSON");
    error = call_send_text(&call, request);
    *reply = NULL;
    if (!error) {
        *reply = call.text;
        call.text = NULL;
    }
    call_end(&call);
    return error;
}

/* False if memory ran out. */
static bool copy_text(const char **copy, const cJSON *object, const char *key, const char *missing)
{
    const char *text = reply_text(object, key);

    if (!text)
        text = missing;
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

static bool read_clients(const emberq_client **link, const cJSON *array)
{
    const cJSON *object;

    cJSON_ArrayForEach (object, array) {
        emberq_client *client = malloc(sizeof *client);

        if (!client)
            return false;
        *client = (emberq_client){
            .pid = (int32_t)reply_number(object, "pid"),
            .uid = reply_number(object, "uid"),
            .role = (reply_number(object, "producer") ? EMBERQ_PUSH : 0) |
                    (reply_number(object, "consumer") ? EMBERQ_POP : 0),
            .gpu = reply_number(object, "gpu"),
            .held = reply_number(object, "held"),
            .blocking_ms = reply_number(object, "blocking_ms"),
            .full_ms = reply_number(object, "full_ms"),
        };
        *link = client;
        link = &client->next;
        if (!copy_text(&client->command, object, "command", "") ||
            !copy_text(&client->blocking, object, "blocking", NULL))
            return false;
    }
    return true;
}

/* False if memory ran out. One that only a later library can read is left out. */
static bool read_record_type(const char **text, const cJSON *json)
{
    struct record_type type = {0};
    int error = json ? record_type_from_json(&type, json) : 0;

    *text = type.text;
    return error != -ENOMEM;
}

#define READ_SETTING(field, key, ...) stats->field = reply_number(object, key);
#define READ_FIGURE(field, ...) stats->field = reply_number(object, #field);

/* Sets `*link` even when it fails half way, so that the chain can be freed. */
static bool read_stats(emberq_stats **link, const cJSON *object)
{
    emberq_stats *stats = *link = malloc(sizeof *stats);
    const char *mode = reply_text(object, "mode");
    const char *kind = reply_text(object, "kind");

    if (!stats)
        return false;
    *stats = (emberq_stats){
        .sealed = reply_number(object, "sealed"),
        .ended = reply_number(object, "ended"),
        .uid = reply_number(object, "uid"),
        .gid = reply_number(object, "gid"),
        .mode = mode ? strtoul(mode, NULL, 8) : 0,
        .record_size = reply_number(object, "record_size"),
        .kind = !kind                    ? 0
                : !strcmp(kind, "log")   ? EMBERQ_KIND_LOG
                : !strcmp(kind, "calls") ? EMBERQ_KIND_CALLS
                                         : 0,
        .calls = reply_number(object, "calls"),
        .inboxes = reply_number(object, "inboxes"),
    };
    QUEUE_FIGURES(READ_FIGURE, READ_FIGURE, READ_SETTING)
    if (!stats->fill) /* a daemon of release 0.1 tells only the sums */
        stats->fill = percent_of(stats->used, stats->capacity);
    return copy_text(&stats->name, object, "name", "") &&
           copy_text(&stats->damage, object, "damage", NULL) &&
           copy_text(&stats->refusal, object, "refusal", NULL) &&
           read_record_type(&stats->record_type,
                            cJSON_GetObjectItemCaseSensitive(object, "record_type")) &&
           read_clients(&stats->clients, cJSON_GetObjectItemCaseSensitive(object, "clients"));
}

/* Ends the call, and leaves no half-read chain behind. */
static int finish_stats(emberq_stats **stats, struct call *call, int error)
{
    call_end(call);
    if (error) {
        emberq_stats_free(*stats);
        *stats = NULL;
    }
    return error;
}

int emberq_stat(emberq_stats **stats, const char *name, const emberq_options *options)
{
    if (!stats)
        return fail_plainly(-EINVAL, "emberq_stat needs a place for the result");

    struct call call;
    int error = ask(&call, "stat", name, options);

    *stats = NULL;
    if (!error && !read_stats(stats, cJSON_GetObjectItemCaseSensitive(call.reply, "queue")))
        error = fail_out_of_memory();
    return finish_stats(stats, &call, error);
}

int emberq_list(emberq_stats **stats, const emberq_options *options)
{
    if (!stats)
        return fail_plainly(-EINVAL, "emberq_list needs a place for the result");

    emberq_options settings;
    struct call call;
    emberq_stats **link = stats;
    const cJSON *object;
    int error = begin(&call, &settings, options);

    *stats = NULL;
    if (!error)
        error = call_send_text(&call, "{\"request\":\"list\"}");
    cJSON_ArrayForEach (object, cJSON_GetObjectItemCaseSensitive(call.reply, "queues")) {
        if (!read_stats(link, object)) {
            error = fail_out_of_memory();
            break;
        }
        link = (emberq_stats **)&(*link)->next;
    }
    return finish_stats(stats, &call, error);
}

void emberq_stats_free(emberq_stats *stats)
{
    for (emberq_stats *next; stats; stats = next) {
        for (const emberq_client *client = stats->clients, *after; client; client = after) {
            after = client->next;
            free((char *)client->command);
            free((char *)client->blocking);
            free((emberq_client *)client);
        }
        next = (emberq_stats *)stats->next;
        free((char *)stats->name);
        free((char *)stats->damage);
        free((char *)stats->refusal);
        free((char *)stats->record_type);
        free(stats);
    }
}
