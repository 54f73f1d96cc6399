#include "core/producer.h"

#include "core/hold.h"

void producer_init(struct producer *producer, struct view *view, struct emberq_seat *seat)
{
    /* No room is known yet, so the first push takes the long way and notes the role. */
    uint64_t tail = position_of(load_relaxed(&view->host.counters->tail));

    *producer = (struct producer){
        .view = view,
        .seat = seat,
        .tail = tail,
        .limit = tail,
        .quick_sizes = view->host.max_message + 1,
    };
}

/* Brings `tail` up to date, and the limit too if there is less room than `wanted`. */
static int refresh(struct producer *producer, uint64_t wanted)
{
    const struct region *ring = &producer->view->host;
    uint64_t size = EMBERQ_POSITION(ring->size);
    uint64_t tail = load_acquire(&ring->counters->tail); /* before `freed`, which is compared */
    uint64_t limit = producer->limit;

    /* A limit that has fallen behind `tail` wraps to more room than the ring has. */
    while (!(tail & EMBERQ_TAG_MASK) && (limit - tail < wanted || limit - tail > size)) {
        uint64_t seen = tail;

        if (!(load_relaxed(&producer->seat->role) & EMBERQ_PUSH))
            fetch_or(&producer->seat->role, EMBERQ_PUSH);
        limit = position_of(ring_reclaim(producer->view, ring)) + size;
        producer->is_crowded |= limit - tail < size / 32;
        if (limit - tail <= size)
            break;

        /* `freed` has overtaken it, so it was old. */
        tail = load_seq_cst(&ring->counters->tail);
        if (tail == seen)
            return -EBADMSG;
    }
    if (tail & EMBERQ_TAG_MASK) {
        int fate = view_fate(producer->view);

        return fate ? fate : -EPIPE;
    }
    producer->tail = tail;
    producer->limit = limit;
    return 0;
}

/* A sleeper who armed the bell after the claim saw `tail` ahead, and sleeps with a timeout. */
static void publish(struct producer *producer, uint64_t position, size_t messages)
{
    producer_publish(producer, &producer->view->host, position, messages);
    bell_ring(&producer->view->shared->readable);
}

ALWAYS_INLINE emberq_slice batch_message(const struct batch *batch, size_t index)
{
    if (batch->slices)
        return batch->slices[index];
    return (emberq_slice){batch->records + index * batch->size, batch->size};
}

/* How many leading messages fit in `room`, and their span. */
static size_t batch_measure(const struct batch *batch, uint64_t max_message, uint64_t room,
                            uint64_t *span)
{
    size_t count = 0;

    if (!batch->slices) {
        uint64_t each = position_span(batch->size);

        count = batch->count * each <= room ? batch->count : room / each;
        *span = count * each;
        return count;
    }
    for (*span = 0; count < batch->count; count++) {
        size_t size = batch->slices[count].size;

        if (size > max_message || position_span(size) > room - *span)
            break;
        *span += position_span(size);
    }
    return count;
}

/* Reserves room for the leading messages that fit, and returns how many those are. */
static int reserve_batch(struct producer *producer, const struct batch *batch, uint64_t *position)
{
    const struct region *ring = &producer->view->host;
    uint64_t span;

    if (batch_message(batch, 0).size > ring->max_message)
        return -EMSGSIZE;

    size_t count = batch_measure(batch, ring->max_message, EMBERQ_POSITION(ring->size), &span);

    for (;;) {
        int error = refresh(producer, span);

        if (error)
            return error;
        if (span > producer->limit - producer->tail)
            count =
                batch_measure(batch, ring->max_message, producer->limit - producer->tail, &span);
        if (!count)
            return -EAGAIN;
        *position = producer->tail;
        if (producer_claim(producer, producer->view->shared, span))
            return (int)count;
    }
}

ALWAYS_INLINE void write_batch(struct region ring, uint64_t position, struct batch batch)
{
    for (size_t index = 0; index < batch.count; index++) {
        emberq_slice message = batch_message(&batch, index);
        uint64_t span = position_span(message.size);

        copy_payload(ring_payload(&ring, position), message.data, message.size);
        ring_shape(&ring, position, message.size, span);
        if (index) {
            ring_stamp_inner(&ring, position);
            STEP(push_inner_stamped);
        }
        position += span;
    }
}

int producer_push(struct producer *producer, const struct batch *batch)
{
    const struct region ring = ring_in_registers(&producer->view->host);
    uint64_t first = 0;
    int count = reserve_batch(producer, batch, &first);

    if (count < 0)
        return count;

    /* One loop for each kind of batch. */
    if (batch->slices)
        write_batch(ring, first, (struct batch){batch->slices, NULL, 0, count});
    else
        write_batch(ring, first, (struct batch){NULL, batch->records, batch->size, count});
    publish(producer, first, count);
    return count;
}

static void set_reserving(struct producer *producer, bool reserving)
{
    producer->reserving = reserving;
    producer->quick_sizes = reserving ? 0 : producer->view->host.max_message + 1;
}

int producer_reserve(struct producer *producer, size_t size, void **data)
{
    struct batch batch = {.slices = &(emberq_slice){NULL, size}, .count = 1};
    int count = reserve_batch(producer, &batch, &producer->reservation);

    if (count < 0)
        return count;
    producer->reserved = size;
    set_reserving(producer, true);
    *data = ring_payload(&producer->view->host, producer->reservation);
    return 0;
}

void producer_commit(struct producer *producer, size_t size)
{
    const struct region *ring = &producer->view->host;
    uint64_t span = position_span(size);
    uint64_t unused = position_span(producer->reserved) - span;

    ring_shape(ring, producer->reservation, size, span);
    if (unused) {
        ring_shape(ring, producer->reservation + span, EMBERQ_PAD, unused);
        ring_stamp_inner(ring, producer->reservation + span);
    }
    set_reserving(producer, false);
    publish(producer, producer->reservation, 1);
}

void producer_abort(struct producer *producer)
{
    const struct region *ring = &producer->view->host;

    ring_shape(ring, producer->reservation, EMBERQ_PAD, position_span(producer->reserved));
    set_reserving(producer, false);
    publish(producer, producer->reservation, 0);
}

uint32_t producer_count_rivals(const struct producer *producer)
{
    const struct emberq_seat *seats = producer->view->shared->seats;
    const struct emberq_seat *end = seats + view_seats(producer->view);
    uint32_t rivals = 0;

    for (const struct emberq_seat *seat = seats; seat < end; seat++)
        rivals += seat != producer->seat && load_relaxed(&seat->state) == EMBERQ_SEAT_TAKEN &&
                  (load_relaxed(&seat->role) & (EMBERQ_PUSH | EMBERQ_ROLE_GPU)) == EMBERQ_PUSH;
    return rivals;
}
