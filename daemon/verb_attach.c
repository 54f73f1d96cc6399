/* "attach": a ring for a push port, or a tray, for a client that has a seat. */
#include <errno.h>
#include <unistd.h>

#include "core/region.h"
#include "core/seal.h"
#include "request.h"
#include "seats.h"

/* What is asked for. */
struct wish {
    uint32_t seat;
    uint64_t size;
    uint64_t slots; /* 0 for a ring */
    uint64_t length;
};

static struct wish read_wish(const struct request *request)
{
    const uint64_t *values = request->arguments.values;
    struct wish wish = {.seat = values[FIELD_SEAT], .size = EMBERQ_ALIGN16(values[FIELD_SIZE])};

    if (values[FIELD_SLOTS]) {
        wish.slots = round_up_to_power_of_two(values[FIELD_SLOTS]);
        wish.length = tray_length(wish.size, wish.slots);
    } else {
        wish.size = round_up_to_power_of_two(wish.size < RING_SIZE_MIN ? RING_SIZE_MIN : wish.size);
        wish.length =
            ring_length(wish.size, ring_max_message(wish.size, request->queue->header.max_message));
    }
    return wish;
}

static int refuse_sealed(struct request *request)
{
    return refuse(&request->refusal, EPIPE,
                  "queue '%s' is sealed; to replace it with an empty one: emberq create %s --fresh",
                  request->queue->name, request->queue->name);
}

static int refuse_table_full(struct request *request, const struct wish *wish)
{
    return refuse(&request->refusal, EDQUOT,
                  "queue '%s' is at its fixed limit of %u %s; close some, or let consumers drain "
                  "those that have closed",
                  request->queue->name,
                  wish->slots ? EMBERQ_REGIONS - EMBERQ_RINGS : EMBERQ_RINGS - 1,
                  wish->slots ? "trays (pop ports, and handles that keep messages)" : "push ports");
}

static int check_seat(struct request *request, const struct wish *wish)
{
    const struct mapping *mapping = request->queue->mapping;
    const struct emberq_seat *seat = &mapping->file.shared->seats[wish->seat];

    if (!mapping->occupied[wish->seat] ||
        load_acquire(&seat->state) != EMBERQ_SEAT_TAKEN || /* [seat] */
        load_relaxed(&seat->pid) != (uint32_t)request->peer->pid)
        return refuse(&request->refusal, EINVAL, "seat %u is not this process's", wish->seat);
    return !wish->slots && seal_is_set(&mapping->file) ? refuse_sealed(request) : 0;
}

/* A ring to carry on in, unless a new one is possible and would have far more room. */
static uint32_t choose_closed_ring(struct file *file, const struct wish *wish)
{
    uint64_t used = 0;
    uint32_t index = wish->slots ? 0 : region_find_closed_ring(file, wish->size, &used);

    return used <= wish->size / 2 || !region_find_free(file, true) ? index : 0;
}

/* At an offset that no client can have mapped before. */
static int begin_region(struct request *request, const struct wish *wish)
{
    struct queue *queue = request->queue;

    request->allocation = (struct allocation){
        .charge.account = queue->charge.account,
        .folder = request->store->path,
        .fd = queue->mapping->file.fd,
        .offset = (queue->length + EMBERQ_REGION_ALIGN - 1) & ~(EMBERQ_REGION_ALIGN - 1),
        .length = wish->length,
    };

    uint64_t end = request->allocation.offset + wish->length;
    int error = allocation_begin(&request->allocation, NULL, &request->refusal);

    if (error)
        return error;
    if (ftruncate(request->allocation.fd, (off_t)end) < 0)
        return refuse_system(&request->refusal, errno, "extend the queue's file");
    queue->length = end;
    return 0;
}

static int answer(struct request *request, uint32_t index, int opened)
{
    put_number(request, request->reply, "region", index);
    request->region = opened ? 0 : index;
    return opened == -EPIPE ? refuse_sealed(request) : opened;
}

static int attach(struct queue *queue, void *context)
{
    struct request *request = context;
    struct file *file = &queue->mapping->file;
    struct wish wish = read_wish(request);
    bool begun = request->allocation.charge.bytes;
    int result = seats_sweep(queue, NULL);

    if (!result)
        result = check_seat(request, &wish);
    if (result)
        return result;

    uint32_t index = begun ? 0 : choose_closed_ring(file, &wish);

    if (index)
        return answer(request, index, region_reopen(file, index, wish.seat));
    index = region_find_free(file, !wish.slots);
    if (!index)
        return refuse_table_full(request, &wish);
    result = begun ? 0 : begin_region(request, &wish);
    if (!result)
        result = allocation_step(&request->allocation, &request->refusal);
    if (result)
        return result;
    allocation_end(&request->allocation);
    queue_recharge(queue);
    return answer(request, index,
                  region_open(file, index, wish.seat, request->allocation.offset, wish.size,
                              wish.slots ? wish.slots : random_salt()));
}

int verb_attach(struct request *request)
{
    int error = request_find_queue(request, RIGHT_TO_OPEN);

    if (error)
        return error;
    if (request->queue->inode != request->arguments.values[FIELD_FILE])
        return queue_refuse(request->queue, -EIDRM, &request->refusal);
    return request_use_queue(request, attach, request);
}

static int detach(struct queue *queue, void *context)
{
    const struct request *request = context;
    struct region *region;
    int error = file_region(&queue->mapping->file, request->region, &region);

    if (region)
        region_close(&queue->mapping->file, region);
    return error ? error : seats_sweep(queue, NULL);
}

void request_undo_attach(struct request *request)
{
    queue_use(request->queue, detach, request);
}
