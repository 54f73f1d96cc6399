#include "core/reader.h"

#include "core/seal.h"

void reader_init(struct reader *reader, struct file *file, uint32_t seat)
{
    reader->file = file;
    reader->habits = (struct habits){0};
    holdings_init(&reader->holdings, file, seat);
    sources_init(&reader->sources, file);
}

static bool want_accepts(const struct want *want, size_t size, size_t filled)
{
    return size <= want->capacity - filled && (want->exact == ANY_SIZE || size == want->exact);
}

/* A pass over some of a ring's records. */
struct look {
    const struct ring *ring;
    uint64_t end; /* where it starts; afterwards, how far it came */
    uint64_t limit;
    size_t longest; /* it ends before a longer message */
    bool copies;
    emberq_message form; /* what messages in place have in common */
    struct record last;  /* what it ended at */
    enum record_kind kind;
};

enum manner {
    DESCRIBE, /* in `messages`, if there are any */
    COPY,
    STRIDE, /* a copy of records of one size: no load has to wait for the header before it */
};

ALWAYS_INLINE int fill_by(struct look *look, const struct want *want, enum manner manner)
{
    const struct ring ring = *look->ring;
    const struct want wanted = *want;
    const uint64_t limit = look->limit;
    const size_t longest = look->longest;
    enum record_kind kind = RECORD_MISSING;
    struct record record = {0};
    uint64_t position = look->end;
    size_t filled = 0;
    size_t count = 0;

    for (; count < wanted.count && position_before(position, limit); count++) {
        const char *payload = ring_payload(&ring, position);

        kind = ring_read(&ring, position, &record);
        if (kind != RECORD_MESSAGE ||
            (manner == STRIDE
                 ? record.size != wanted.exact
                 : !want_accepts(&wanted, record.size, filled) || record.size > longest))
            break;

        size_t size = manner == STRIDE ? wanted.exact : record.size;

        if (manner != DESCRIBE)
            copy_payload(wanted.buffer + filled, payload, size);
        if (manner == COPY && wanted.sizes)
            wanted.sizes[count] = size;
        if (manner == DESCRIBE && wanted.messages)
            wanted.messages[count] = (emberq_message){payload, size, look->form.deliveries,
                                                      look->form.private_region, position};
        filled += manner == DESCRIBE && wanted.messages ? EMBERQ_ALIGN16(size) : size;
        position += position_span(size);
    }
    look->end = position;
    look->last = record;
    look->kind = kind;
    return (int)count;
}

static NEVER_INLINE int fill_with_copies(const struct reader *reader, struct look *look,
                                         const struct want *want)
{
    if (want->exact <= SHORT_MESSAGE && reader->habits.strides)
        return fill_by(look, want, STRIDE);
    return fill_by(look, want, COPY);
}

/* Fills what is wanted, and returns the count. */
ALWAYS_INLINE int fill(const struct reader *reader, struct look *look, struct want *want)
{
    int count = look->copies ? fill_with_copies(reader, look, want) : fill_by(look, want, DESCRIBE);

    want->refused = look->last.size;
    return count;
}

/* Fills what is wanted from the front of a hold, and hands back what is left of it. */
static int deliver_hold(struct reader *reader, struct hold *hold, struct want *want)
{
    struct look look = {
        hold->ring,   hold->start,
        hold->end,    SIZE_MAX,
        want->buffer, .form = message_form(hold->ring->index, hold->serial, hold->earlier)};
    int count = fill(reader, &look, want);

    if (!count || position_before(hold->end, look.end)) {
        holdings_consume(&reader->holdings, hold, hold->start, 0);
        return !count && look.kind == RECORD_MESSAGE ? -EMSGSIZE : -EBADMSG;
    }
    if (want->messages) {
        int error = holdings_shorten(&reader->holdings, hold, look.end);

        return error ? error : count;
    }
    STEP(pop_copied_held);
    holdings_consume(&reader->holdings, hold, look.end, count);
    return count;
}

static int deliver_entry(struct reader *reader, const emberq_message *message, struct want *want)
{
    if (!want_accepts(want, message->size, 0)) {
        want->refused = message->size;
        holdings_settle(&reader->holdings, message, 1, EMBERQ_UNREAD);
        return -EMSGSIZE;
    }
    if (want->messages) {
        *want->messages = *message;
        return 1;
    }
    if (want->buffer)
        copy_payload(want->buffer, message->data, message->size);
    if (want->sizes)
        *want->sizes = message->size;
    holdings_settle(&reader->holdings, message, 1, EMBERQ_ACK);
    return 1;
}

int reader_take_orphans(struct reader *reader, struct want *want)
{
    struct orphan orphan;
    int result;

    while ((result = sources_find_orphan(&reader->sources, &orphan)) > 0) {
        emberq_message message;
        struct hold *hold;

        if (orphan.tray) {
            result = holdings_adopt_entry(&reader->holdings, orphan.tray, orphan.index, &message);
            if (result)
                return result < 0 ? result : deliver_entry(reader, &message, want);
        } else {
            result = holdings_adopt_hold(&reader->holdings, orphan.index, &hold);
            if (result)
                return result < 0 ? result : deliver_hold(reader, hold, want);
        }
    }
    return result ? result : -EAGAIN;
}

/*
 * Where the hole at `position` of an abandoned ring ends. Its GPU may still be writing, and one
 * thread's messages have to stay in order, so the gap before a stamp is searched again.
 */
static uint64_t end_of_hole(const struct ring *ring, uint64_t position, uint64_t tail)
{
    uint64_t end = tail;
    uint64_t lead;

    while ((GUARD(gap_is_searched_again) || end == tail) &&
           (lead = ring_find_lead(ring, position, end)) != end)
        end = lead;
    return end;
}

/* Looks at the records from `start` on. A count of 0 is for a pad or a hole, to be stepped over. */
static int look_at(const struct reader *reader, const struct ring *ring, uint64_t start,
                   struct want *want, struct look *look)
{
    bool has_holes = ring->phase == EMBERQ_REGION_ABANDONED;
    uint64_t tail = has_holes ? position_of(load_acquire(&ring->counters->tail)) /* [region] */
                              : start + EMBERQ_POSITION(ring->size);

    /* `start` may be from before the visit, and what has been freed since may be punched. */
    if (has_holes && ring_has_passed(ring, start))
        return -EAGAIN;
    *look = (struct look){
        .ring = ring,
        .end = start,
        .limit = want->until && position_before(*want->until, tail) ? *want->until : tail,
        .longest = want->buffer ? reader->habits.copy_first_max : SIZE_MAX,
        .copies = want->buffer,
        .form = message_form(ring->index, reader->holdings.serial, 0),
    };
    speculation_begin();

    int count = fill(reader, look, want);

    if (!count && look->kind == RECORD_MESSAGE && look->last.size > look->longest) {
        look->longest = SIZE_MAX;
        look->copies = false;
        count = fill(reader, look, want);
    }
    speculation_end();
    if (count)
        return count;
    switch (look->kind) {
    case RECORD_MESSAGE:
        return -EMSGSIZE;
    case RECORD_PAD:
        look->end = look->last.next;
        return 0;
    case RECORD_MISSING:
        if (reader->habits.looks_ahead)
            ring_expect(ring, start);
        if (!has_holes || !position_before(start, look->limit))
            return -EAGAIN;

        /* A hole is passed whole or not at all: in its middle, an inner stamp could look valid. */
        look->end = end_of_hole(ring, start, tail);
        return 0;
    default:
        return -EBADMSG;
    }
}

/* What follows a claim that has won. */
static int finish(struct reader *reader, const struct look *look, uint64_t start, uint32_t spare,
                  int count, struct want *want)
{
    const struct ring *ring = look->ring;

    if (!spare || look->copies) {
        reader_release(reader, reader->file->shared->holds, ring, start, look->end, spare, count);
        if (ring->index == 0)
            bell_ring_next(&reader->file->shared->writable);
        return count;
    }

    struct hold *hold = holdings_add_won(&reader->holdings, ring, start, look->end);

    if (ring->index)
        tally(&reader->holdings.seat->from_ports, count);
    else
        reader->host_head = look->end | spare;
    return want->messages ? count : deliver_hold(reader, hold, want);
}

int reader_take_from(struct reader *reader, uint32_t index, struct want *want)
{
    struct file *file = reader->file;
    const struct ring *ring = NULL;

    for (;;) {
        /* In this order: `head` must be newer than the hold, and no newer than the ring. */
        uint32_t spare = holdings_spare(&reader->holdings);
        uint64_t head = load_acquire(&file->shared->counters[index].head); /* [head] */
        uint64_t start = position_of(head);
        int error = GUARD(ring_is_checked_after_head) || !ring ? file_ring(file, index, &ring) : 0;
        struct look look;

        if (!ring)
            return error ? error : -EAGAIN;

        int count = look_at(reader, ring, start, want, &look);

        /* Empty, too large or damaged only if that was read at the true head. */
        if (count < 0 && ring_has_passed(ring, start))
            continue;
        if (count < 0)
            return count;

        bool needs_hold = count && !look.copies && (want->messages || want->buffer);
        bool takes_over = count && look.copies && index == 0 && reader->habits.takes_over;

        if (!spare && (needs_hold || takes_over) &&
            (spare = holdings_find_spare(&reader->holdings)) && GUARD(hold_is_older_than_head))
            continue;
        if (!spare && needs_hold)
            return -ENOBUFS;
        if (!needs_hold && !takes_over)
            spare = 0;
        if (!ring_claim(file->shared->holds, ring, head, look.end, spare)) {
            if (GUARD(loser_reclaims) && spare)
                ring_released(file, ring);
            want->count -= want->count / 2; /* or a long batch could lose to single pops for ever */
        } else if ((count = finish(reader, &look, start, spare, count, want))) {
            return count;
        }
    }
}

static int take_from_rings(struct reader *reader, struct want *want)
{
    int count = -EAGAIN;

    for (uint32_t left = reader->sources.ring_count; left && count == -EAGAIN; left--) {
        if (reader->next_ring >= reader->sources.ring_count)
            reader->next_ring = 0;
        count = reader_take_from(reader, reader->sources.rings[reader->next_ring], want);
        reader->next_ring +=
            count != -EMSGSIZE; /* then the caller comes back for the same message */
    }
    return count;
}

int reader_why_none(struct reader *reader)
{
    if (!reader->sources.sealed)
        return -EAGAIN;
    if (!holdings_are_empty(&reader->holdings))
        return stream_rings_have_ended(reader->file) ? READER_HOLDS_REST : -EAGAIN;
    return stream_has_ended(reader->file) ? -EPIPE : -EAGAIN;
}

int reader_take(struct reader *reader, struct want *want)
{
    struct sources *sources = &reader->sources;
    struct emberq_shared *shared = reader->file->shared;
    bool is_first = !sources->known;

    if (unlikely(is_first))
        fetch_or(&reader->holdings.seat->role, EMBERQ_POP);

    int result = sources_refresh(sources);

    if (result)
        return result;

    /* Or readers that take once and leave would all serve the host ring. */
    if (unlikely(is_first && sources->ring_count > 1))
        reader->next_ring = fetch_add(&shared->first_rings, 1) % sources->ring_count;

    /* The end is final, even if a dead port's GPU publishes once more. */
    if (sources->sealed && load_acquire(&shared->ended)) /* [ended] */
        return -EPIPE;
    result = sources->has_orphans ? reader_take_orphans(reader, want) : -EAGAIN;
    if (result == -EAGAIN)
        result = take_from_rings(reader, want);
    file_end_visit(reader->file);
    return result == -EAGAIN ? reader_why_none(reader) : result;
}

enum popped reader_pop_host(struct reader *reader, void *buffer, size_t capacity, size_t *size)
{
    const struct ring ring = reader_host_ring(reader->file);
    uint32_t spare = reader->habits.takes_over ? holdings_spare(&reader->holdings) : 0;
    uint64_t head = reader->host_head = load_acquire(&ring.counters->head); /* [head] */

    if (!sources_are_rings(&reader->sources, reader->file) || (reader->habits.takes_over && !spare))
        return POP_DECLINED;
    if (reader->habits.looks_ahead && !spare)
        ring_expect(&ring, position_of(head));

    enum popped outcome =
        reader_pop_from(reader, reader->file, ring, head, spare, buffer, capacity, size,
                        lesser(reader->habits.copy_first_max, ring.max_message));

    reader->next_ring = outcome == POPPED || outcome == POPPED_NONE;
    if (outcome == POPPED || outcome == POP_LOST)
        bell_ring_next(&reader->file->shared->writable);
    return outcome == POPPED_NONE && reader->sources.ring_count > 1 ? POP_DECLINED : outcome;
}
