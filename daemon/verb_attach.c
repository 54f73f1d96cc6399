/* "attach": a port's ring, a tray, an inbox or a run in a log, for a client that has a seat. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/inbox.h"
#include "core/region.h"
#include "core/run.h"
#include "core/seal.h"
#include "request.h"
#include "runs.h"
#include "seats.h"

/* What is asked for. */
struct wish {
    bool is_ring;
    bool is_run;
    uint32_t seat;
    uint64_t size;
    uint64_t slots; /* of a tray, or with INBOX_KEY of an inbox; else 0 */
    uint64_t length;
};

static struct wish read_wish(const struct request *request)
{
    const struct file *file = &request->queue->mapping->file;
    const uint64_t *values = request->arguments.values;
    struct wish wish = {.seat = values[FIELD_SEAT], .size = EMBERQ_ALIGN16(values[FIELD_SIZE])};

    wish.is_run = header_is_log(&file->header);
    wish.is_ring = !wish.is_run && !values[FIELD_SLOTS] && !values[FIELD_INBOX];
    if (wish.is_ring || wish.is_run)
        wish.size = round_up_to_power_of_two(wish.size < RING_SIZE_MIN ? RING_SIZE_MIN : wish.size);
    else
        wish.slots =
            round_up_to_power_of_two(values[FIELD_SLOTS]) | (values[FIELD_INBOX] ? INBOX_KEY : 0);
    wish.length = region_length(file, region_first(wish.is_ring), wish.size, wish.slots);
    return wish;
}

static int refuse_sealed(struct request *request)
{
    return refuse(
        &request->refusal, EPIPE,
        "queue '%s' is sealed; to replace it with an empty one: emberq create %s --fresh%s",
        request->queue->name, request->queue->name, header_kind_option(&request->queue->header));
}

static const char *table_name(const struct request *request, const struct wish *wish)
{
    if (!header_takes_calls(&request->queue->header))
        return wish->slots ? "trays (pop ports, and handles that keep messages)" : "push ports";
    return wish->slots ? "inboxes and trays (callers, pop ports, and handles that keep requests)"
                       : "call ports";
}

static int refuse_table_full(struct request *request, const struct wish *wish)
{
    const struct emberq_region *entries = request->queue->mapping->file.shared->regions;
    uint32_t first = region_first(wish->is_ring);
    uint32_t count = region_end(wish->is_ring) - first;
    uint32_t open = 0;
    uint32_t ended = 0;

    if (wish->is_run)
        return refuse(&request->refusal, EDQUOT,
                      "log '%s' is at its fixed limit of %u open ports; close some, or spread them "
                      "over more logs",
                      request->queue->name, count);
    for (uint32_t index = first; index < first + count; index++) {
        uint32_t phase = region_phase(load_relaxed(&entries[index].state));

        open += phase == EMBERQ_REGION_OPEN;
        ended += phase > EMBERQ_REGION_OPEN;
    }
    return refuse(&request->refusal, EDQUOT,
                  "queue '%s' is at its fixed limit of %u %s: %u are open, and %u have ended with "
                  "messages unread; %s",
                  request->queue->name, count, table_name(request, wish), open, ended,
                  ended  ? "let a consumer take those, or purge the queue"
                  : open ? "close some"
                         : "resume the clients that are stopped");
}

static int check_seat(struct request *request, const struct wish *wish)
{
    const struct mapping *mapping = request->queue->mapping;
    const struct emberq_seat *seat = &mapping->file.shared->seats[wish->seat];

    if (!mapping->occupied[wish->seat] ||
        load_acquire(&seat->state) != EMBERQ_SEAT_TAKEN || /* [seat] */
        load_relaxed(&seat->pid) != (uint32_t)request->peer->pid)
        return refuse(&request->refusal, EINVAL, "seat %u is not this process's", wish->seat);
    if (wish->slots & INBOX_KEY && file_inboxes(&mapping->file) >= INBOXES_MAX)
        return refuse(&request->refusal, EDQUOT,
                      "queue '%s' is at its fixed limit of %u callers; call from fewer handles and "
                      "ports at once, or spread them over more queues",
                      request->queue->name, INBOXES_MAX);
    return wish->is_ring && seal_is_set(&mapping->file) ? refuse_sealed(request) : 0;
}

/* A ring to carry on in, unless a new one is possible and would have far more room. */
static uint32_t choose_closed_ring(struct queue *queue, const struct wish *wish)
{
    struct file *file = &queue->mapping->file;
    uint64_t used = 0;
    uint32_t index = wish->is_ring ? region_find_closed_ring(file, wish->size, &used) : 0;

    return used <= wish->size / 2 || !tend_find_entry(queue, true) ? index : 0;
}

/* At an offset that no client can have mapped before. */
static int begin_region(struct request *request, const struct wish *wish)
{
    struct queue *queue = request->queue;

    request->allocation = (struct allocation){
        .charge.account = queue->charge.account,
        .folder = request->store->path,
        .fd = queue->mapping->file.fd,
        .offset = align_region(queue->length),
        .length = wish->length,
    };

    uint64_t end = request->allocation.offset + wish->length;
    int error = allocation_begin(&request->allocation, NULL, &request->refusal);

    if (error)
        return error;
    if (ftruncate(request->allocation.fd, (off_t)end) < 0) {
        allocation_end(&request->allocation); /* or the next ones' extents would pass for scrap */
        return refuse_system(&request->refusal, errno, "extend the queue's file");
    }
    queue->length = end;
    return 0;
}

static int answer(struct request *request, uint32_t index, int opened)
{
    put_number(request, request->reply, "region", index);
    request->region = opened ? 0 : index;
    return opened == -EPIPE ? refuse_sealed(request) : opened;
}

static int open_region(struct request *request, const struct wish *wish, uint32_t index,
                       uint64_t offset)
{
    struct queue *queue = request->queue;
    struct file *file = &queue->mapping->file;

    queue->tending->progress[index] = (struct progress){0};
    if (wish->is_run)
        run_describe(file, index, &file->shared->seats[wish->seat]);
    return answer(request, index,
                  region_open(file, index, wish->seat, offset, wish->size,
                              wish->slots ? wish->slots : random_salt()));
}

/* A new salt voids all that is in a ring, but tickets and the numbers of calls start over. */
static int reuse_spare(struct request *request, const struct wish *wish, uint32_t index)
{
    struct file *file = &request->queue->mapping->file;
    struct region *region = NULL;
    int error =
        open_region(request, wish, index, load_relaxed(&file->shared->regions[index].offset));

    if (!error && !wish->is_ring)
        error = file_region(file, index, &region);
    if (region && region->kind == REGION_TRAY)
        memset(region->data, 0, EMBERQ_TRAY_ARENA(region->tray.slots));
    else if (region)
        memset(region->data, 0,
               region->kind == REGION_INBOX ? EMBERQ_BOX_BYTES(region->box.slots, 0)
                                            : region->length);
    return error;
}

static int attach(struct queue *queue, void *context)
{
    struct request *request = context;
    struct wish wish = read_wish(request);
    bool begun = request->allocation.charge.bytes;
    int result = seats_sweep(queue, NULL);
    uint32_t index;

    if (!result)
        result = check_seat(request, &wish);
    if (result)
        return result;
    if (!begun && (index = choose_closed_ring(queue, &wish)))
        return answer(request, index, region_reopen(&queue->mapping->file, index, wish.seat));
    if (!begun && (index = tend_find_spare(queue, wish.is_ring, wish.size, wish.slots)))
        return reuse_spare(request, &wish, index);
    if (wish.is_run && (result = runs_make_room(queue, begun ? 0 : wish.length)))
        return result;
    index = tend_find_entry(queue, wish.is_ring);
    result = !index ? refuse_table_full(request, &wish) : begun ? 0 : begin_region(request, &wish);

    /* The next sweeps may yet free an entry, or the memory. */
    if (result && queue->tending->is_busy)
        return STEP_AGAIN;
    if (!result)
        result = allocation_step(&request->allocation, &request->refusal);
    if (result)
        return result;
    allocation_end(&request->allocation);
    queue_recharge(queue);
    return open_region(request, &wish, index, request->allocation.offset);
}

static int check_inbox(struct request *request)
{
    const uint64_t *values = request->arguments.values;

    if (!box_size_is_valid(values[FIELD_SIZE], round_up_to_power_of_two(values[FIELD_SLOTS])))
        return refuse(&request->refusal, EINVAL,
                      "an inbox's \"size\" is a power of two from 64 to 1G, and its slots have at "
                      "most 64G in all");
    return request_check_calls(request);
}

int verb_attach(struct request *request)
{
    int error = request_find_queue(request, RIGHT_TO_OPEN);

    if (error)
        return error;
    if (request->queue->inode != request->arguments.values[FIELD_FILE])
        return queue_refuse(request->queue, -EIDRM, &request->refusal);
    if (request->arguments.values[FIELD_INBOX] && (error = check_inbox(request)))
        return error;
    if (!header_is_log(&request->queue->header))
        return request_use_queue(request, attach, request);
    if (request->arguments.values[FIELD_SIZE] > LOG_SIZE_MAX)
        return request_refuse_log_size(request);
    return runs_give_way(request, request_use_queue(request, attach, request));
}

static int detach(struct queue *queue, void *context)
{
    const struct request *request = context;
    struct region *region;
    int error = file_region(&queue->mapping->file, request->region, &region);

    if (region)
        region_close_unused(&queue->mapping->file, region);
    return error ? error : seats_sweep(queue, NULL);
}

void request_undo_attach(struct request *request)
{
    queue_use(request->queue, detach, request);
}
