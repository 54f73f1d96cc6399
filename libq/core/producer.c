#include "core/producer.h"

#include "core/hold.h"

void producer_init(struct producer *producer, struct view *view, struct emberq_seat *seat)
{
    /* No room is known yet, so the first push takes the long way and notes the role. */
    *producer = (struct producer){
        .view = view,
        .seat = seat,
        .limit = position_of(load_relaxed(&view->host.counters->tail)),
    };
}

int producer_find_room(struct producer *producer, uint64_t *tail, uint64_t span)
{
    const struct region *ring = &producer->view->host;
    uint64_t size = EMBERQ_POSITION(ring->size);

    if (!(load_relaxed(&producer->seat->role) & EMBERQ_PUSH))
        fetch_or(&producer->seat->role, EMBERQ_PUSH);
    for (;;) {
        if (*tail & EMBERQ_TAG_MASK) {
            int fate = view_fate(producer->view);

            return fate ? fate : -EPIPE;
        }
        producer->limit = position_of(ring_reclaim(producer->view, ring)) + size;
        if (producer_has_room(producer, ring, *tail, span))
            return 0;

        /* Full, unless `tail` was so old that `freed` has overtaken it. */
        uint64_t seen = *tail;

        *tail = load_seq_cst(&ring->counters->tail);
        if (*tail == seen)
            return producer->limit - seen <= size ? -EAGAIN : -EBADMSG;
    }
}

static emberq_slice batch_message(const struct batch *batch, size_t index)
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
    size_t first = batch_message(batch, 0).size;
    uint64_t tail = load_relaxed(&ring->counters->tail);

    if (first > ring->max_message)
        return -EMSGSIZE;
    for (;;) {
        uint64_t span = 0;
        size_t count = 0;

        if (producer_has_room(producer, ring, tail, position_span(first)))
            count = batch_measure(batch, ring->max_message, producer->limit - tail, &span);
        if (count < batch->count) {
            int error = producer_find_room(producer, &tail, position_span(first));

            if (error)
                return error;
            count = batch_measure(batch, ring->max_message, producer->limit - tail, &span);
        }
        if (producer_claim(producer, ring, &tail, span)) {
            *position = tail;
            return (int)count;
        }
    }
}

int producer_push(struct producer *producer, const struct batch *batch)
{
    const struct region ring = producer->view->host;
    uint64_t first = 0;
    int count = reserve_batch(producer, batch, &first);
    uint64_t position = first;

    for (int index = 0; index < count; index++) {
        emberq_slice message = batch_message(batch, index);
        uint64_t span = position_span(message.size);

        copy_payload(ring_payload(&ring, position), message.data, message.size);
        ring_shape(&ring, position, message.size, span);
        if (index) {
            ring_stamp_inner(&ring, position);
            STEP(push_inner_stamped);
        }
        position += span;
    }
    if (count > 0)
        producer_publish(producer, &ring, first, count);
    return count;
}

int producer_reserve(struct producer *producer, size_t size, void **data)
{
    struct batch batch = {.slices = &(emberq_slice){NULL, size}, .count = 1};
    int count = reserve_batch(producer, &batch, &producer->reservation);

    if (count < 0)
        return count;
    producer->reserved = size;
    producer->reserving = true;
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
    producer->reserving = false;
    producer_publish(producer, ring, producer->reservation, 1);
}

void producer_abort(struct producer *producer)
{
    const struct region *ring = &producer->view->host;

    ring_shape(ring, producer->reservation, EMBERQ_PAD, position_span(producer->reserved));
    producer->reserving = false;
    producer_publish(producer, ring, producer->reservation, 0);
}
