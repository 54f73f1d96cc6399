#include "core/writer.h"

#include "common/clock.h"
#include "core/hold.h"

#define MILLISECOND 1000000

static void set_reserving(struct writer *writer, bool reserving)
{
    writer->reserving = reserving;
    writer->quick_sizes = reserving ? 0 : writer->file->host.max_message - writer->least_size + 1;
}

void writer_init(struct writer *writer, struct file *file, struct emberq_seat *seat)
{
    /* No room is known yet, so the first push takes the long way and notes the role. */
    uint64_t tail = position_of(load_relaxed(&file->host.counters->tail));

    *writer = (struct writer){
        .file = file,
        .seat = seat,
        .tail = tail,
        .limit = tail,
        .room = file->host.size,
        .least_size = header_record_size(&file->header),
    };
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
    uint64_t limit = writer->limit;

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
    writer->tail = tail;
    writer->limit = limit;
    return 0;
}

/* A sleeper who armed the bell after the place was taken saw `tail` ahead, and only naps. */
static void publish(struct writer *writer, uint64_t position, size_t messages)
{
    writer_publish(writer, &writer->file->host, position, messages);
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
    return size - writer->least_size <= writer->file->host.max_message - writer->least_size;
}

/* How many leading messages fit in `room`, and their span. */
static size_t batch_measure(const struct writer *writer, const struct batch *batch, uint64_t room,
                            uint64_t *span)
{
    size_t count = 0;

    if (!batch->slices) {
        uint64_t each = position_span(batch->size);

        count = batch->count * each <= room ? batch->count : room / each;
        *span = count * each;
        return count;
    }

    uint64_t left = room;

    for (; count < batch->count; count++) {
        size_t size = batch->slices[count].size;

        if (!takes_size(writer, size) || position_span(size) > left)
            break;
        left -= position_span(size);
    }
    *span = room - left;
    return count;
}

/* Reserves room for the leading messages that fit, and returns how many those are. */
static int reserve_batch(struct writer *writer, const struct batch *batch, uint64_t *position)
{
    const struct ring *ring = &writer->file->host;
    uint64_t span;

    if (!takes_size(writer, batch_message(batch, 0).size))
        return -EMSGSIZE;

    size_t count = batch_measure(writer, batch, EMBERQ_POSITION(ring->size), &span);

    for (;;) {
        int error = refresh(writer, span);

        if (error)
            return error;
        if (span > writer->limit - writer->tail)
            count = batch_measure(writer, batch, writer->limit - writer->tail, &span);
        if (!count)
            return -EAGAIN;
        *position = writer->tail;
        if (writer_take_place(writer, writer->file->shared, span))
            return (int)count;
    }
}

ALWAYS_INLINE void write_batch(struct ring ring, uint64_t position, struct batch batch)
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

int writer_push(struct writer *writer, const struct batch *batch)
{
    const struct ring ring = writer->file->host;
    uint64_t first = 0;
    int count = reserve_batch(writer, batch, &first);

    if (count < 0)
        return count;

    /* One loop for each kind of batch. */
    if (batch->slices)
        write_batch(ring, first, (struct batch){batch->slices, NULL, 0, count});
    else
        write_batch(ring, first, (struct batch){NULL, batch->records, batch->size, count});
    publish(writer, first, count);
    return count;
}

int writer_reserve(struct writer *writer, size_t size, void **data)
{
    struct batch batch = {.slices = &(emberq_slice){NULL, size}, .count = 1};
    int count = reserve_batch(writer, &batch, &writer->reservation);

    if (count < 0)
        return count;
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
