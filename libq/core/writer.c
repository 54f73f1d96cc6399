#include "core/writer.h"

#include "common/clock.h"
#include "core/hold.h"

#define MILLISECOND 1000000
#define MEASURE_BLOCK 32

static void set_reserving(struct writer *writer, bool reserving)
{
    writer->reserving = reserving;
    writer->path->sizes =
        reserving ? 0 : writer->file->host.max_message - writer->path->least_size + 1;
}

void writer_init(struct writer *writer, struct file *file, struct emberq_seat *seat,
                 struct emberq_short_writer *path)
{
    /* No room is known yet, so the first push takes the long way and notes the role. */
    uint64_t tail = position_of(load_relaxed(&file->host.counters->tail));

    *path = (struct emberq_short_writer){
        .shared = file->shared,
        .seat = seat,
        .ring = ring_short(&file->host),
        .tail = tail,
        .limit = tail,
        .least_size = header_record_size(&file->header) + header_hidden(&file->header),
    };
    *writer = (struct writer){.file = file, .seat = seat, .path = path, .room = file->host.size};
    set_reserving(writer, false);
}

/* The span that a turn keeps. One whose time is up is ended here, since its writer may be dead. */
static uint64_t kept_by(struct writer *writer, uint64_t turn)
{
    if (!turn || turn == writer->turn)
        return 0;
    if ((uint32_t)((turn >> 32) - monotonic_ns() / MILLISECOND) <= TURN_MAX_NS / MILLISECOND)
        return EMBERQ_POSITION(16) * (uint32_t)turn;
    compare_swap(&writer->file->shared->turn, &turn, 0);
    return 0;
}

/* A reader that clears a hold looks at the bell without a fence, and may miss it [bell]. */
enum wake writer_wake(const struct writer *writer)
{
    const struct emberq_counters *counters = writer->file->host.counters;
    bool is_held_up = load_seq_cst(&counters->freed) != position_of(load_seq_cst(&counters->head));

    return is_held_up ? WAKE_LIKELY_IN_LINE : WAKE_IN_LINE;
}

bool writer_meets_smaller(const struct writer *writer, size_t size)
{
    const struct ring *ring = &writer->file->host;
    struct record record = {0};

    speculation_begin();
    ring_read(ring, position_of(load_relaxed(&ring->counters->freed)), &record);
    speculation_end();
    return position_span(record.size) < position_span(size);
}

void writer_take_turn(struct writer *writer, size_t size, int64_t until)
{
    uint64_t *shared = &writer->file->shared->turn;
    uint64_t seen = load_relaxed(shared);
    uint64_t turn = (uint64_t)(until / MILLISECOND) << 32 | EMBERQ_SPAN(size) / 16;

    if (seen != turn && kept_by(writer, seen) < position_span(size) &&
        compare_swap(shared, &seen, turn))
        writer->turn = turn;
}

void writer_end_turn(struct writer *writer)
{
    if (writer->turn)
        compare_swap(&writer->file->shared->turn, &writer->turn, 0);
    writer->turn = 0;
}

/* Brings `tail` up to date, and the limit too if there is less room than `wanted`. */
static int refresh(struct writer *writer, uint64_t wanted)
{
    const struct ring *ring = &writer->file->host;
    uint64_t size = EMBERQ_POSITION(ring->size);
    uint64_t tail = load_acquire(&ring->counters->tail); /* [tail] */
    uint64_t limit = writer->path->limit;

    /* A limit that has fallen behind `tail` wraps to more room than the ring has. */
    while (!(tail & EMBERQ_TAG_MASK) && (limit - tail < wanted || limit - tail > size)) {
        uint64_t seen = tail;

        if (!(load_relaxed(&writer->seat->role) & EMBERQ_PUSH))
            fetch_or(&writer->seat->role, EMBERQ_PUSH);
        limit = position_of(ring_reclaim(writer->file, ring)) + size;
        if (limit - tail <= size) {
            limit -=
                lesser(limit - tail, kept_by(writer, load_relaxed(&writer->file->shared->turn)));
            writer->room = EMBERQ_BYTES(limit - tail);
            break;
        }

        /* `freed` has overtaken it, so it was old. */
        tail = load_seq_cst(&ring->counters->tail);
        if (tail == seen)
            return -EBADMSG;
    }
    if (tail & EMBERQ_TAG_MASK) {
        int fate = file_fate(writer->file);

        return fate ? fate : -EPIPE;
    }
    writer->path->tail = tail;
    writer->path->limit = limit;
    return 0;
}

/* A sleeper who armed the bell after the place was taken saw `tail` ahead, and only naps. */
static void publish(struct writer *writer, uint64_t position, size_t messages)
{
    const struct ring *ring = &writer->file->host;

    emberq_short_publish(writer->seat, ring_record(ring, position),
                         position ^ ring->salt ^ EMBERQ_STAMP_LEAD, messages);
    bell_ring(&writer->file->shared->readable);
}

ALWAYS_INLINE emberq_slice batch_message(const struct batch *batch, size_t index)
{
    if (batch->slices)
        return batch->slices[index];
    return (emberq_slice){batch->records + index * batch->size, batch->size};
}

static bool takes_size(const struct writer *writer, size_t size)
{
    return size - writer->path->least_size <=
           writer->file->host.max_message - writer->path->least_size;
}

/* Leading messages of a batch. */
struct part {
    size_t count;
    uint64_t span;
};

/* Adds whole blocks of slices, with no branch for each, while they surely fit. */
static void measure_blocks(const struct writer *writer, const struct batch *batch, uint64_t room,
                           struct part *part)
{
    while (!writer->path->least_size && batch->count - part->count >= MEASURE_BLOCK) {
        const emberq_slice *slices = batch->slices + part->count;
        size_t bound = 0; /* no size is larger */
        uint64_t bytes = 0;

#pragma GCC unroll 4
        for (size_t i = 0; i < MEASURE_BLOCK; i++) {
            bound |= slices[i].size;
            bytes += EMBERQ_SPAN(slices[i].size);
        }
        if (!takes_size(writer, bound) || EMBERQ_POSITION(bytes) > room - part->span)
            return;
        part->count += MEASURE_BLOCK;
        part->span += EMBERQ_POSITION(bytes);
    }
}

/* The leading messages that fit in `room`. */
static struct part batch_measure(const struct writer *writer, const struct batch *batch,
                                 uint64_t room)
{
    struct part part = {0};

    if (!batch->slices) {
        uint64_t each = position_span(batch->size);

        part.count = batch->count * each <= room ? batch->count : room / each;
        part.span = part.count * each;
        return part;
    }
    for (measure_blocks(writer, batch, room, &part); part.count < batch->count; part.count++) {
        size_t size = batch->slices[part.count].size;

        if (!takes_size(writer, size) || position_span(size) > room - part.span)
            break;
        part.span += position_span(size);
    }
    return part;
}

/* Reserves room for the leading messages that fit. */
static int reserve_batch(struct writer *writer, const struct batch *batch, uint64_t *position,
                         struct part *part)
{
    struct emberq_short_writer *path = writer->path;

    if (!takes_size(writer, batch_message(batch, 0).size))
        return -EMSGSIZE;
    *part = batch_measure(writer, batch, EMBERQ_POSITION(writer->file->host.size));
    for (;;) {
        int error = refresh(writer, part->span);

        if (error)
            return error;
        if (part->span > path->limit - path->tail)
            *part = batch_measure(writer, batch, path->limit - path->tail);
        if (!part->count)
            return -EAGAIN;
        *position = path->tail;
        if (emberq_short_take_place(path->shared, path->seat, *position, *position + part->span)) {
            path->tail += part->span;
            return 0;
        }
        writer->has_lost = true;
    }
}

/* Writes and publishes all of a batch, and returns its count. */
ALWAYS_INLINE int write_batch(struct writer *writer, uint64_t first, struct batch batch)
{
    const struct ring ring = writer->file->host;
    const uint64_t ahead = writer->path->ahead;
    uint64_t position = first;

    for (size_t index = 0; index < batch.count; index++) {
        emberq_slice message = batch_message(&batch, index);
        uint64_t span = position_span(message.size);

        emberq_short_expect(ring_record(&ring, position), ahead, message.size);
        emberq_short_copy(ring_payload(&ring, position), message.data, message.size);
        ring_shape(&ring, position, message.size, span);
        if (index) {
            ring_stamp_inner(&ring, position);
            STEP(push_inner_stamped);
        }
        position += span;
    }
    publish(writer, first, batch.count);
    return (int)batch.count;
}

/* One loop for each kind of batch. */
int writer_push(struct writer *writer, const struct batch *batch)
{
    uint64_t first = 0;
    struct part part = {0};
    int error = reserve_batch(writer, batch, &first, &part);
    const struct batch slices = {batch->slices, NULL, 0, part.count};
    const struct batch records = {NULL, batch->records, batch->size, part.count};

    if (error)
        return error;
    if (slices.slices)
        return write_batch(writer, first, slices);
    RETURN_IF_USUAL(records.size, write_batch(writer, first, records));
    return write_batch(writer, first, records);
}

int writer_reserve(struct writer *writer, size_t size, void **data)
{
    struct batch batch = {.slices = &(emberq_slice){NULL, size}, .count = 1};
    struct part part;
    int error = reserve_batch(writer, &batch, &writer->reservation, &part);

    if (error)
        return error;
    writer->reserved = size;
    set_reserving(writer, true);
    *data = ring_payload(&writer->file->host, writer->reservation);
    return 0;
}

void writer_commit(struct writer *writer, size_t size)
{
    const struct ring *ring = &writer->file->host;
    uint64_t span = position_span(size);
    uint64_t unused = position_span(writer->reserved) - span;

    ring_shape(ring, writer->reservation, size, span);
    if (unused) {
        ring_shape(ring, writer->reservation + span, EMBERQ_PAD, unused);
        ring_stamp_inner(ring, writer->reservation + span);
    }
    set_reserving(writer, false);
    publish(writer, writer->reservation, 1);
}

void writer_abort(struct writer *writer)
{
    const struct ring *ring = &writer->file->host;

    ring_shape(ring, writer->reservation, EMBERQ_PAD, position_span(writer->reserved));
    set_reserving(writer, false);
    publish(writer, writer->reservation, 0);
}
