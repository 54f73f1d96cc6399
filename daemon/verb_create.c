/* "create" and "open": making a queue, and giving a client a seat in it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "chore.h"
#include "common/figures.h"
#include "common/units.h"
#include "core/region.h"
#include "log.h"
#include "request.h"
#include "runs.h"
#include "seats.h"

#define DEFAULT_RING_SIZE (8ULL << 20)
#define DEFAULT_LOG_SIZE (4ULL << 20)
#define DEFAULT_MAX_MESSAGE (1ULL << 20)

struct settings {
    struct emberq_header header;
    struct access access;
};

static uint64_t value_or(const struct request *request, enum field field, uint64_t otherwise)
{
    return request->arguments.present & 1U << field ? request->arguments.values[field] : otherwise;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static bool wants_log(const struct request *request)
{
    return request->arguments.values[FIELD_KIND] == FEATURE_LOG;
}

static bool wants_calls(const struct request *request)
{
    return request->arguments.values[FIELD_KIND] == FEATURE_CALLS;
}

static uint64_t ring_size_or(const struct request *request, uint64_t otherwise)
{
    return round_up_to_power_of_two(
        larger(value_or(request, FIELD_SIZE, otherwise), RING_SIZE_MIN));
}

static int read_log_header(struct request *request, struct emberq_header *header)
{
    *header = (struct emberq_header){.ring_size = ring_size_or(request, DEFAULT_LOG_SIZE),
                                     .producers = 1,
                                     .features = FEATURE_LOG};
    if (request->arguments.present & (HAS(MAX_MESSAGE) | HAS(PRODUCERS) | HAS(RECORD_TYPE)))
        return refuse(&request->refusal, EINVAL,
                      "a log has no messages and no end; leave --max-message, --struct and "
                      "--producers out");
    return log_size_is_valid(header->ring_size) ? 0 : request_refuse_log_size(request);
}

static int read_queue_header(struct request *request, struct emberq_header *header)
{
    uint64_t record_size = value_or(request, FIELD_RECORD_TYPE, 0);
    uint64_t largest = value_or(request, FIELD_MAX_MESSAGE, record_size);
    uint64_t size = ring_size_or(request, larger(DEFAULT_RING_SIZE, 4 * largest));
    uint64_t max_message = largest ? largest : lesser(size / 4, DEFAULT_MAX_MESSAGE);

    *header = (struct emberq_header){.ring_size = size,
                                     .max_message = max_message,
                                     .producers = value_or(request, FIELD_PRODUCERS, 1),
                                     .features = request->arguments.values[FIELD_KIND]};
    if (record_size && max_message != record_size)
        return refuse(&request->refusal, EINVAL,
                      "every message will have the record's %" PRIu64
                      " bytes, so the largest cannot have %" PRIu64 "; leave --max-message out",
                      record_size, max_message);
    if (record_size)
        header_set_record_type(header, record_size, request->arguments.record_type);
    if (!ring_size_is_valid(size, header_largest(header)))
        return refuse(
            &request->refusal, EINVAL,
            "a message of %s and its header do not fit a ring of %s; ask for a --size of "
            "%s or more",
            units_size(max_message).text, units_size(size).text,
            units_size(round_up_to_power_of_two(EMBERQ_SPAN(header_largest(header)))).text);
    return 0;
}

static int read_settings(struct request *request, struct settings *settings)
{
    const struct peer *peer = request->peer;
    int error =
        (wants_log(request) ? read_log_header : read_queue_header)(request, &settings->header);

    settings->access = (struct access){peer->uid, value_or(request, FIELD_GROUP, peer->gid),
                                       value_or(request, FIELD_MODE, 0600)};
    if (!error && peer->uid != 0 && !peer_is_in_group(peer, settings->access.gid))
        return refuse(&request->refusal, EACCES,
                      "permission denied: you are not in group %u; `id` shows your groups",
                      settings->access.gid);
    return error;
}

/* The name, up to a quote, of the last field of `has` that begins before the two texts differ. */
static const char *first_difference(const char *has, const char *wanted)
{
    static const char key[] = "{\"name\":\"";
    const char *name = "";

    for (; *has && *has == *wanted; has++, wanted++)
        if (!strncmp(has, key, strlen(key)))
            name = has + strlen(key);
    return name;
}

static int compare_record_types(struct request *request, const char *has)
{
    const char *wanted = request->arguments.record_type;
    uint64_t size = header_record_size(&request->queue->header);
    uint64_t wanted_size = value_or(request, FIELD_RECORD_TYPE, 0);
    char how[128];

    if (has && wanted ? !strcmp(has, wanted) : has == wanted)
        return 0;
    if (!has)
        return refuse(&request->refusal, EEXIST,
                      "queue '%s' exists with no record type, as one that a push or a pop has "
                      "created does; replace it with --fresh",
                      request->queue->name);
    if (!wanted) {
        snprintf(how, sizeof how, "a record type, of %" PRIu64 " bytes", size);
    } else if (size != wanted_size) {
        snprintf(how, sizeof how, "another record type, of %" PRIu64 " bytes and not %" PRIu64,
                 size, wanted_size);
    } else {
        const char *field = first_difference(has, wanted);

        snprintf(how, sizeof how, "another record type, which differs from field '%.*s' on",
                 (int)strcspn(field, "\""), field);
    }
    return refuse(&request->refusal, EEXIST,
                  "queue '%s' exists with %s; give the same --struct, or replace it with --fresh",
                  request->queue->name, how);
}

static int check_record_type(struct request *request)
{
    char *has = NULL;
    int error = header_record_size(&request->queue->header)
                    ? request_use_queue(request, queue_read_record_type, &has)
                    : 0;

    if (!error)
        error = compare_record_types(request, has);
    free(has);
    return error;
}

#define COMPARE_SETTING(field, ...) is_same &= queue->header.field == settings->header.field;

static int compare_settings(struct request *request, const struct settings *settings)
{
    const struct queue *queue = request->queue;
    const struct emberq_header *has = &queue->header;
    bool is_same = queue->access.mode == settings->access.mode &&
                   queue->access.gid == value_or(request, FIELD_GROUP, queue->access.gid);

    if (queue->error)
        return queue_refuse(queue, queue->error, &request->refusal);
    if (header_is_log(has) != wants_log(request))
        return refuse(&request->refusal, EEXIST,
                      "'%s' exists as a %s; %s, or replace it with --fresh", queue->name,
                      header_is_log(has) ? "log" : "queue",
                      header_is_log(has) ? "add --log" : "choose another name");
    if (header_takes_calls(has) != wants_calls(request))
        return refuse(&request->refusal, EEXIST,
                      "queue '%s' exists and takes %s --calls, or replace it with --fresh",
                      queue->name, header_takes_calls(has) ? "calls; add" : "no calls; leave out");
    QUEUE_FIGURES(SKIP, SKIP, COMPARE_SETTING)

    int error = check_record_type(request);

    if (error || is_same)
        return error;
    if (header_is_log(has))
        return refuse(&request->refusal, EEXIST,
                      "log '%s' exists with other settings (size %s, mode %04o, group %u); repeat "
                      "those, or replace it with --fresh",
                      queue->name, units_size(has->ring_size).text, queue->access.mode,
                      queue->access.gid);
    return refuse(&request->refusal, EEXIST,
                  "queue '%s' exists with other settings (size %s, max message %s, mode %04o, "
                  "group %u, producers %u); repeat those, or replace it with --fresh",
                  queue->name, units_size(has->ring_size).text, units_size(has->max_message).text,
                  queue->access.mode, queue->access.gid, has->producers);
}

/* What replacing the queue would give back: nothing, while it has clients. */
static const struct charge *refund_for(const struct queue *old)
{
    int fd = old ? queue_open_file(old) : -1;
    bool is_in_use = seats_are_taken(fd);

    if (fd >= 0)
        close(fd);
    return old && !is_in_use ? &old->charge : NULL;
}

/* A queue that is replaced stays until the new one is complete, unless its room is needed. */
static int make_room(struct request *request)
{
    struct allocation *allocation = &request->allocation;
    const struct charge *refund = refund_for(request->queue);
    struct refusal unused;

    if (refund && !allocation_fits(allocation, 0) && allocation_fits(allocation, refund->bytes) &&
        !account_check(allocation->charge.account, allocation->length, refund, &unused)) {
        store_remove(request->store, request->queue);
        return STEP_AGAIN;
    }
    return allocation_begin(allocation, refund, &request->refusal);
}

static bool is_being_made(const struct store *store, const char *name)
{
    for (const struct request *other = store->drafters; other; other = other->next_drafter)
        if (!strcmp(other->arguments.name, name))
            return true;
    return false;
}

/* Whoever finds another at work on the same name waits, and will most likely want that queue. */
static int begin_draft(struct request *request, const struct settings *settings)
{
    static uint64_t serial;
    struct store *store = request->store;
    struct account *account = quota_account(&store->quota, request->peer->uid);
    struct file_name draft;

    if (!account)
        return refuse_system(&request->refusal, ENOMEM, "open an account");
    if (is_being_made(store, request->arguments.name))
        return STEP_AGAIN;
    snprintf(draft.text, sizeof draft.text, DRAFT_PREFIX "%" PRIu64, serial++);

    int fd = openat(store->folder, draft.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return refuse_system(&request->refusal, errno, "create a file in its folder");
    request->draft = draft;
    request->next_drafter = store->drafters;
    store->drafters = request;
    request->allocation = (struct allocation){
        .charge.account = account,
        .folder = store->path,
        .fd = fd,
        .length = header_file_length(&settings->header),
    };
    return 0;
}

void request_drop_draft(struct request *request)
{
    struct request **link = &request->store->drafters;

    while (*link != request)
        link = &(*link)->next_drafter;
    *link = request->next_drafter;
    unlinkat(request->store->folder, request->draft.text, 0);
    chore_close(request->allocation.fd, &request->allocation.charge);
}

static int write_tables(int fd, struct emberq_header header, const char *record_type)
{
    struct file file;

    header.salt = random_salt();
    header_finish(&header);
    if (pwrite(fd, &header, sizeof header, 0) < 0 ||
        (record_type &&
         pwrite(fd, record_type, header.type_length, (off_t)header_type_offset(&header)) < 0))
        return -errno;

    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    int error = copy < 0 ? -errno : file_open(&file, copy);

    if (!error) {
        region_init_tables(&file);
        file_close(&file);
    } else if (copy >= 0) {
        close(copy);
    }
    return error;
}

static int finish_draft(struct request *request, const struct settings *settings)
{
    const char *name = request->arguments.name;
    int error =
        write_tables(request->allocation.fd, settings->header, request->arguments.record_type);

    if (!error)
        error = store_adopt(request->store, request->draft.text, request->allocation.fd, name,
                            &settings->access);
    if (error)
        return refuse_system(&request->refusal, -error, "write the queue's files");
    allocation_end(&request->allocation);
    log_line(LOG_INFO, "queue '%s' created by user %u, with a ring of %s", name, request->peer->uid,
             units_size(settings->header.ring_size).text);
    return 0;
}

/*
 * One step towards a queue of that name. Others may create or delete one in between, so each step
 * looks again. At the end `request->queue` is set if one was there already and has been kept.
 */
static int provide_queue(struct request *request, struct settings *settings)
{
    const struct store *store = request->store;
    bool fresh = request->arguments.values[FIELD_FRESH];
    int error = 0;

    request_drop_queue(request);
    if (store_find(store, request->arguments.name)) {
        error = request_find_queue(request, fresh ? RIGHT_TO_MANAGE : RIGHT_TO_OPEN);
        if (error || !fresh)
            return error;
    } else if (store->count >= store->quota.limits.queues) {
        return refuse(&request->refusal, EDQUOT,
                      "the daemon is at its limit of %" PRIu64
                      " queues; delete one, or raise emberqd's --max-queues",
                      store->quota.limits.queues);
    }
    error = read_settings(request, settings);
    if (!error && !request->draft.text[0])
        error = begin_draft(request, settings);
    if (!error && !request->allocation.charge.bytes)
        error = make_room(request);
    request_drop_queue(request);
    if (wants_log(request))
        error = runs_give_way(request, error);
    if (!error)
        error = allocation_step(&request->allocation, &request->refusal);
    return error ? error : finish_draft(request, settings);
}

int verb_create(struct request *request)
{
    struct settings settings;
    int result = provide_queue(request, &settings);

    if (result)
        return result;
    put_flag(request, request->reply, "created", !request->queue);
    if (!request->queue)
        return 0;
    result = read_settings(request, &settings);
    return result ? result : compare_settings(request, &settings);
}

static int check_opener(struct request *request)
{
    uint64_t layout = value_or(request, FIELD_LAYOUT, LAYOUT_PLAIN);

    if (layout != LAYOUT_PLAIN && layout != LAYOUT_WITH_FEATURES)
        return refuse(&request->refusal, EPROTO,
                      "the client is for layout version %" PRIu64
                      " and the daemon for version %u; upgrade the older one",
                      layout, LAYOUT_WITH_FEATURES);

    /* Descriptors in flight count against the daemon's own limit. */
    if (request->has_unread_files)
        return refuse(&request->refusal, EBUSY, "read the reply to one \"open\" before the next");
    return 0;
}

static int check_layout(struct request *request)
{
    const struct queue *queue = request->queue;

    if (queue->header.version <= value_or(request, FIELD_LAYOUT, LAYOUT_PLAIN))
        return 0;
    return refuse(&request->refusal, EPROTO,
                  "queue '%s' has layout version %u, which this client cannot read; upgrade the "
                  "client's libemberq%s",
                  queue->name, queue->header.version,
                  header_is_log(&queue->header) ? ", and read this log with `emberq log`" : "");
}

static int take_seat(struct queue *queue, void *context)
{
    struct request *request = context;
    struct seating seating = {.peer = request->peer, .fds = request->files};
    int error = queue_read_record_type(queue, NULL);

    if (!error)
        error = seats_take(queue, &seating);
    if (error == -EDQUOT)
        return refuse(&request->refusal, EDQUOT,
                      "queue '%s' is at its fixed limit of %u open handles; close some, or spread "
                      "the clients over more queues",
                      queue->name, CLIENT_SEATS);
    put_number(request, request->reply, "seat", seating.seat);
    return error;
}

int verb_open(struct request *request)
{
    struct settings settings;
    int result = check_opener(request);

    if (!result && request->arguments.values[FIELD_CREATE])
        result = provide_queue(request, &settings);
    if (!result)
        result = request_find_queue(request, RIGHT_TO_OPEN);
    if (!result)
        result = check_layout(request);
    if (!result)
        result = request_check_kind(request, wants_log(request));
    if (!result && wants_calls(request))
        result = request_check_calls(request);
    return result ? result : request_use_queue(request, take_seat, request);
}
