/* "stat", "list" and "info": what there is, as JSON. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <emberq/emberq.h>

#include "census.h"
#include "common/clock.h"
#include "request.h"
#include "seats.h"

#define LIST_STEP_NS 5000000
#define COUNT_PATIENCE_NS 2000000000 /* well within a client's */

static cJSON *append_object(struct request *request, cJSON *array)
{
    cJSON *object = array ? cJSON_CreateObject() : NULL;

    cJSON_AddItemToArray(array, object);
    return put_checked(request, object);
}

static void put_client(struct request *request, cJSON *object, const struct queue *queue,
                       const struct census *census, const struct census_client *client)
{
    uint64_t milliseconds = 0;
    const char *obstacle = seat_obstacle(queue->mapping, client->seat, &milliseconds);
    uint64_t full_ms = seat_full_ms(queue, client->seat);

    put_number(request, object, "pid", client->pid);
    put_number(request, object, "uid", client->uid);
    put_text(request, object, "command", client->command);
    put_flag(request, object, "producer", client->role & EMBERQ_PUSH);
    put_flag(request, object, "consumer", client->role & EMBERQ_POP);
    put_flag(request, object, "gpu", client->role & EMBERQ_ROLE_GPU);
    put_number(request, object, "held", census->held_by[client->seat]);
    if (obstacle) {
        put_text(request, object, "blocking", obstacle);
        put_number(request, object, "blocking_ms", milliseconds);
    }
    if (full_ms)
        put_number(request, object, "full_ms", full_ms);
}

#define PUT_FIGURE(field, ...) put_number(request, object, #field, census->field);
#define PUT_SETTING(field, key, ...) put_number(request, object, key, queue->header.field);

static void put_census(struct request *request, cJSON *object, const struct queue *queue,
                       struct census *census)
{
    char mode[16];

    put_text(request, object, "name", queue->name);
    if (header_is_log(&queue->header))
        put_text(request, object, "kind", "log");
    if (header_takes_calls(&queue->header)) {
        put_text(request, object, "kind", "calls");
        put_number(request, object, "calls", census->calls);
        put_number(request, object, "inboxes", census->inboxes);
    }
    if (queue->error)
        put_text(request, object, queue->is_damaged ? "damage" : "refusal", queue->reason);
    census->memory = queue->charge.bytes;
    QUEUE_FIGURES(PUT_FIGURE, PUT_FIGURE, PUT_SETTING)
    if (header_record_size(&queue->header))
        put_number(request, object, "record_size", header_record_size(&queue->header));
    put_number(request, object, "uid", queue->access.uid);
    put_number(request, object, "gid", queue->access.gid);
    snprintf(mode, sizeof mode, "%04o", queue->access.mode);
    put_text(request, object, "mode", mode);
    put_flag(request, object, "sealed", census->sealed);
    put_flag(request, object, "ended", census->ended);

    cJSON *clients = put_checked(request, cJSON_AddArrayToObject(object, "clients"));

    for (uint32_t i = 0; i < census->client_count; i++)
        put_client(request, append_object(request, clients), queue, census, &census->clients[i]);
}

static struct census latest;

/* A refused queue is no error here: this is where it gets reported. */
static int take_census(struct request *request, struct queue *queue)
{
    int64_t now = monotonic_ns();

    if (!request->count_until)
        request->count_until = now + COUNT_PATIENCE_NS;
    memset(&latest, 0, sizeof latest);
    latest.may_wait = now < request->count_until;

    int result = queue_use(queue, census_take, &latest);

    if (result >= 0)
        return result;
    memset(&latest, 0, sizeof latest);
    return queue->error ? 0 : queue_refuse(queue, result, &request->refusal);
}

/* The same goes here: it is then described without a type. */
static int take_record_type(struct request *request, struct queue *queue, char **text)
{
    int error =
        header_record_size(&queue->header) ? queue_use(queue, queue_read_record_type, text) : 0;

    return !error || queue->error ? 0 : queue_refuse(queue, error, &request->refusal);
}

int verb_stat(struct request *request)
{
    char *record_type = NULL;
    int result = request_find_queue(request, RIGHT_TO_OPEN);

    if (!result && request->queue->error && !request->queue->is_damaged)
        return queue_refuse(request->queue, request->queue->error, &request->refusal);
    if (!result)
        result = take_record_type(request, request->queue, &record_type);
    if (!result)
        result = take_census(request, request->queue);
    if (!result) {
        cJSON *object = put_checked(request, cJSON_AddObjectToObject(request->reply, "queue"));

        put_census(request, object, request->queue, &latest);
        if (record_type)
            put_checked(request, cJSON_AddRawToObject(object, "record_type", record_type));
    }
    free(record_type);
    return result;
}

/* Each queue is kept as text: as a tree, thousands of them would take ten times the memory. */
static int list_queue(struct request *request, cJSON *array, struct queue *queue)
{
    int result = take_census(request, queue);

    if (!result) {
        cJSON *object = put_checked(request, cJSON_CreateObject());

        put_census(request, object, queue, &latest);

        char *text = cJSON_PrintUnformatted(object);

        cJSON_AddItemToArray(array,
                             put_checked(request, text && array ? cJSON_CreateRaw(text) : NULL));
        cJSON_free(text);
        cJSON_Delete(object);
    }
    queue_release(queue);
    return result;
}

int verb_list(struct request *request)
{
    const struct store *store = request->store;
    cJSON *array = cJSON_GetObjectItemCaseSensitive(request->reply, "queues");
    int64_t pause_at = monotonic_ns() + LIST_STEP_NS;

    if (!array)
        array = put_checked(request, cJSON_AddArrayToObject(request->reply, "queues"));
    for (size_t i = store_index_after(store, request->last_listed); i < store->count; i++) {
        struct queue *queue = store->queues[i];
        int error =
            peer_may_open(request->peer, &queue->access) ? list_queue(request, array, queue) : 0;

        if (error)
            return error;
        memcpy(request->last_listed, queue->name, sizeof queue->name);
        if (monotonic_ns() > pause_at)
            return STEP_AGAIN;
    }
    return 0;
}

int verb_info(struct request *request)
{
    struct store *store = request->store;
    const struct limits *limits = &store->quota.limits;
    const struct account *account = quota_account(&store->quota, request->peer->uid);
    cJSON *reply = request->reply;

    if (!account)
        return refuse_system(&request->refusal, ENOMEM, "open an account");
    put_text(request, reply, "version", EMBERQ_VERSION);
    put_number(request, reply, "layout", LAYOUT_PLAIN);
    put_number(request, reply, "pid", getpid());
    put_number(request, reply, "uid", geteuid());
    put_text(request, reply, "dir", store->path);
    put_number(request, reply, "queues", store->count);
    put_number(request, reply, "memory", store->quota.memory);
    put_number(request, reply, "user_memory", account->memory);

    cJSON *object = put_checked(request, cJSON_AddObjectToObject(reply, "limits"));

    put_number(request, object, "memory", limits->memory);
    put_number(request, object, "user_memory", account_memory_limit(account));
    put_number(request, object, "queues", limits->queues);
    put_number(request, object, "connections", limits->connections);
    put_number(request, object, "handles", CLIENT_SEATS);
    put_number(request, object, "push_ports", EMBERQ_RINGS - 1);
    put_number(request, object, "trays", EMBERQ_REGIONS - EMBERQ_RINGS);
    return 0;
}
