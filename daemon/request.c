#include "request.h"
#include "core/seal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/units.h"
#include "log.h"
#include "takeover.h"

struct verb {
    const char *name;
    int (*step)(struct request *request);
    uint32_t required;
    uint32_t optional;
};

static int verb_seal(struct request *request);
static int verb_delete(struct request *request);
static int verb_stop(struct request *request);

#define SETTINGS                                                                                   \
    (HAS(SIZE) | HAS(MAX_MESSAGE) | HAS(MODE) | HAS(GROUP) | HAS(PRODUCERS) | HAS(RECORD_TYPE) |   \
     HAS(KIND))

static const struct verb verbs[] = {
    {"create", verb_create, HAS(NAME), SETTINGS | HAS(FRESH)},
    {"open", verb_open, HAS(NAME), SETTINGS | HAS(CREATE) | HAS(LAYOUT)},
    {"attach", verb_attach, HAS(NAME) | HAS(FILE) | HAS(SEAT) | HAS(SIZE), HAS(SLOTS) | HAS(INBOX)},
    {"seal", verb_seal, HAS(NAME), 0},
    {"purge", verb_purge, HAS(NAME), 0},
    {"delete", verb_delete, HAS(NAME), 0},
    {"stat", verb_stat, HAS(NAME), 0},
    {"list", verb_list, 0, 0},
    {"info", verb_info, 0, 0},
    {"stop", verb_stop, 0, HAS(REMOVE)},
};

static int find_verb(struct request *request)
{
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++) {
        if (strcmp(verbs[i].name, request->arguments.verb) != 0)
            continue;
        request->verb = &verbs[i];
        request->needs_client |= verbs[i].step == verb_open || verbs[i].step == verb_attach;
        return arguments_check(&request->arguments, verbs[i].required, verbs[i].optional,
                               &request->refusal);
    }
    return refuse(
        &request->refusal, EINVAL,
        "unknown request \"%s\"; try create, seal, purge, delete, stat, list, info or stop",
        request->arguments.verb);
}

void request_begin(struct request *request, const char *line, size_t length)
{
    request->files[0] = request->files[1] = -1;
    request->needs_client = length && line[length - 1] == WHILE_AWAITED;
    request->reply = cJSON_CreateObject();
    put_flag(request, request->reply, "ok", true);

    int error = arguments_parse(&request->arguments, line, length, &request->refusal);

    if (!error)
        error = find_verb(request);
    request->result = error ? error : STEP_AGAIN;
}

bool request_step(struct request *request)
{
    if (request->result > 0) {
        request->refusal.message[0] = '\0';
        store_free_deleted(request->store);
        request->result = request->verb->step(request);
    }
    if (request->result == 0 && request->reply_is_incomplete)
        request->result = refuse_system(&request->refusal, ENOMEM, "build its reply");
    return request->result <= 0;
}

char *refusal_render(const struct refusal *refusal, int error)
{
    cJSON *reply = cJSON_CreateObject();
    char *text = NULL;

    if (cJSON_AddFalseToObject(reply, "ok") &&
        cJSON_AddStringToObject(reply, "error", wire_error_name(-error)) &&
        cJSON_AddStringToObject(reply, "message", refusal->message))
        text = cJSON_PrintUnformatted(reply);
    cJSON_Delete(reply);
    return text;
}

char *request_render(struct request *request)
{
    if (request->result < 0)
        return refusal_render(&request->refusal, request->result);
    return cJSON_PrintUnformatted(request->reply);
}

void request_end(struct request *request)
{
    for (int i = 0; i < 2; i++)
        if (request->files[i] >= 0)
            close(request->files[i]);
    if (request->draft.text[0]) {
        request_drop_draft(request);
    } else if (request->allocation.charge.bytes) {
        uint64_t start = request->allocation.offset;

        tend_scrap(request->queue, (struct extent){start, start + request->allocation.length});
    }
    allocation_end(&request->allocation);
    request_drop_queue(request);
    store_free_deleted(request->store);
    free(request->purge);
    free(request->arguments.record_type);
    cJSON_Delete(request->reply);
}

int request_find_queue(struct request *request, enum right right)
{
    const char *name = request->arguments.name;

    if (request->queue)
        return 0;

    struct queue *queue = store_find(request->store, name);

    if (!queue)
        return refuse(&request->refusal, ENOENT,
                      "there is no %s '%s'; `emberq list` shows those that exist",
                      request->arguments.values[FIELD_KIND] == FEATURE_LOG ? "log" : "queue", name);
    if (!peer_may_open(request->peer, &queue->access))
        return refuse(&request->refusal, EACCES,
                      "permission denied: queue '%s' is another user's; its owner can share a "
                      "queue by creating it with --mode 0660 and --group",
                      name);
    if (right == RIGHT_TO_MANAGE && !peer_may_manage(request->peer, &queue->access))
        return refuse(&request->refusal, EACCES,
                      "permission denied: only its owner (user %u) or root may purge, replace or "
                      "delete queue '%s'",
                      queue->access.uid, name);
    request->queue = queue;
    queue->jobs++;
    takeover_attempt(queue);
    return 0;
}

void request_drop_queue(struct request *request)
{
    if (request->queue) {
        request->queue->jobs--;
        queue_release(request->queue);
    }
    request->queue = NULL;
}

int request_check_kind(struct request *request, bool wants_log)
{
    const struct queue *queue = request->queue;

    /* A header that could not be read says nothing, and that refusal follows. */
    if (!queue->header.magic || header_is_log(&queue->header) == wants_log)
        return 0;
    if (wants_log)
        return refuse(&request->refusal, EPROTOTYPE,
                      "'%s' is a queue and not a log; give the log another name, or see the "
                      "messages with: emberq peek %s",
                      queue->name, queue->name);
    return refuse(&request->refusal, EPROTOTYPE,
                  "'%s' is a log and not a queue; programs write to it with EMBERQ_LOG, and this "
                  "prints it: emberq log %s",
                  queue->name, queue->name);
}

int request_check_calls(struct request *request)
{
    const struct queue *queue = request->queue;

    if (!queue->header.magic || header_takes_calls(&queue->header))
        return 0;
    return refuse(&request->refusal, EPROTOTYPE, TAKES_NO_CALLS, queue->name, queue->name);
}

int request_refuse_log_size(struct request *request)
{
    return refuse(&request->refusal, EINVAL,
                  "that size is over the fixed limit of %s for a log's rings; ask for less",
                  units_size(LOG_SIZE_MAX).text);
}

int request_use_queue(struct request *request, int (*action)(struct queue *queue, void *context),
                      void *context)
{
    int result = queue_use(request->queue, action, context);

    if (result < 0 && !request->refusal.message[0])
        return queue_refuse(request->queue, result, &request->refusal);
    return result;
}

cJSON *put_checked(struct request *request, cJSON *added)
{
    request->reply_is_incomplete |= !added;
    return added;
}

/* As digits: cJSON would print a large number with an exponent, and wrongly. */
void put_number(struct request *request, cJSON *object, const char *key, uint64_t value)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%" PRIu64, value);
    put_checked(request, cJSON_AddRawToObject(object, key, digits));
}

void put_text(struct request *request, cJSON *object, const char *key, const char *text)
{
    put_checked(request, cJSON_AddStringToObject(object, key, text));
}

void put_flag(struct request *request, cJSON *object, const char *key, bool flag)
{
    put_checked(request, cJSON_AddBoolToObject(object, key, flag));
}

static int seal(struct queue *queue, void *request)
{
    seal_count(&queue->mapping->file);
    put_flag(request, ((struct request *)request)->reply, "sealed",
             seal_is_set(&queue->mapping->file));
    return 0;
}

static int verb_seal(struct request *request)
{
    int error = request_find_queue(request, RIGHT_TO_OPEN);

    if (!error)
        error = request_check_kind(request, false);
    return error ? error : request_use_queue(request, seal, request);
}

static int verb_delete(struct request *request)
{
    int error = request_find_queue(request, RIGHT_TO_MANAGE);

    if (error)
        return error;
    store_remove(request->store, request->queue);
    log_line(LOG_INFO, "queue '%s' deleted by user %u", request->arguments.name,
             request->peer->uid);
    return 0;
}

static int verb_stop(struct request *request)
{
    if (!peer_may_manage(request->peer, &(struct access){.uid = geteuid()}))
        return refuse(&request->refusal, EACCES,
                      "permission denied: only its owner (user %u) or root may stop the daemon",
                      geteuid());
    request->stops_daemon = true;
    request->store->is_doomed |= request->arguments.values[FIELD_REMOVE];
    log_line(LOG_INFO, "stopping as user %u asks; the queues %s", request->peer->uid,
             request->store->is_doomed ? "go" : "stay");
    return 0;
}
