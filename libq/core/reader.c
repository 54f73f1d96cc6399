#include "core/reader.h"

#include "core/seal.h"

void reader_init(struct reader *reader, struct file *file, uint32_t seat,
                 struct emberq_short_reader *path)
{
    uint64_t head = position_of(load_relaxed(&file->host.counters->head));

    *path = (struct emberq_short_reader){
        .shared = file->shared,
        .seat = &file->shared->seats[seat],
        .ring = ring_short(&file->host),
        .head = head,
        .limit = head,
        .most = lesser(EMBERQ_SHORT_MESSAGE, file->host.max_message),
    };
    reader->file = file;
    reader->path = path;
    reader->habits = (struct habits){0};
    holdings_init(&reader->holdings, file, seat);
    sources_init(&reader->sources, file);
}

/* Fills what is wanted from the front of a hold, and hands back what is left of it. */
static int deliver_hold(struct reader *reader, struct hold *hold, struct want *want)
{
    struct look look = {hold->ring,
                        hold->start,
                        hold->end,
                        SIZE_MAX,
                        want->buffer,
                        reader->habits.strides,
                        .form = message_form(hold->ring->index, hold->serial, hold->earlier)};
    int count = look_fill(&look, want);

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
        emberq_short_copy(want->buffer, message->data, message->size);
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
        .strides = reader->habits.strides,
        .form = message_form(ring->index, reader->holdings.serial, 0),
    };
    speculation_begin();

    int count = look_fill(look, want);

    if (!count && look->kind == RECORD_MESSAGE && look->last.size > look->longest) {
        look->longest = SIZE_MAX;
        look->copies = false;
        count = look_fill(look, want);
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
        reader_look_ahead(reader, ring, start);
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
        reader->path->head = look->end;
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

int reader_take_soon(struct reader *reader, struct want *want)
{
    struct file *file = reader->file;
    const struct ring *ring = &file->host;
    uint32_t spare = holdings_spare(&reader->holdings);

    if (!spare || want->count != 1 || want->capacity != SIZE_MAX || want->exact != ANY_SIZE ||
        reader->sources.ring_count != 1 || reader->sources.sealed ||
        !sources_are_rings(&reader->sources, file))
        return reader_take(reader, want);

    uint64_t head = load_acquire(&ring->counters->head); /* [head] */
    uint64_t start = position_of(head);
    struct record record;

    reader_look_ahead(reader, ring, start);
    speculation_begin();
    enum record_kind kind = ring_read(ring, start, &record);
    speculation_end();
    if (kind == RECORD_MISSING && !ring_has_passed(ring, start))
        return -EAGAIN;
    if (kind != RECORD_MESSAGE)
        return reader_take(reader, want);
    if (!ring_claim(file->shared->holds, ring, head, record.next, spare)) {
        ring_released(file, ring);
        return reader_take(reader, want);
    }

    const struct hold *hold = holdings_add_won(&reader->holdings, ring, start, record.next);

    *want->messages = (emberq_message){ring_payload(ring, start), record.size, 1,
                                       message_form(0, hold->serial, 0).private_region, start};
    return 1;
}

int reader_pop_host(struct reader *reader, void *buffer, size_t capacity, size_t exact,
                    size_t *size)
{
    struct emberq_short_reader *path = reader->path;
    struct file *file = reader->file;
    const struct ring *ring = &file->host;
    bool is_alone = reader->sources.ring_count == 1;
    uint32_t spare = reader->habits.takes_over ? holdings_spare(&reader->holdings) : 0;
    uint64_t head = load_acquire(&ring->counters->head); /* [head] */

    path->head = position_of(head);
    if (!sources_are_rings(&reader->sources, file))
        return EMBERQ_SHORT_DECLINED;
    if (!spare)
        reader_look_ahead(reader, ring, path->head);

    /* reader_take() finds the spare for a longer one. */
    bool lacks_spare = reader->habits.takes_over && !spare;
    size_t longest = lacks_spare ? EMBERQ_SHORT_MESSAGE : reader->habits.copy_first_max;

    struct emberq_short_want want = {buffer, lesser(capacity, lesser(longest, ring->max_message)),
                                     exact, size};
    int outcome = reader_pop_from(reader, file, ring, head, spare, want);

    if (is_alone) {
        path->limit = reader->habits.unwatched_until;
        path->changes = reader->sources.changes;
    }
    reader->next_ring = outcome == EMBERQ_SHORT_DONE || outcome == EMBERQ_SHORT_EMPTY ? 1 : 0;
    if (outcome == EMBERQ_SHORT_DONE || outcome == EMBERQ_SHORT_LOST)
        bell_ring_next(&file->shared->writable);
    return outcome == EMBERQ_SHORT_EMPTY && !is_alone ? EMBERQ_SHORT_DECLINED : outcome;
}
