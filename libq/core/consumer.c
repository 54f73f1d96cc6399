#include "core/consumer.h"

#include "core/step.h"
#include "core/survey.h"

void consumer_init(struct consumer *consumer, struct view *view, uint32_t seat)
{
    consumer->sources = (struct sources){.view = view};
    consumer->holder.view = view;
    consumer->holder.seat = &view->shared->seats[seat];
    consumer->holder.who = seat;
}

static bool order_accepts(const struct order *order, size_t size, size_t filled)
{
    return size <= order->capacity - filled && (order->exact == ANY_SIZE || size == order->exact);
}

enum method {
    IN_PLACE,
    COPY,
    COPY_SHORT, /* as COPY, but it ends before a long message */
    MEASURE,    /* finds what COPY would take */
};

/* A stretch of a ring to fill an order from. */
struct run {
    const struct region *ring;
    uint64_t end; /* its start at first; then, how far the order reached */
    uint64_t limit;
    uint32_t deliveries;
};

/* Why a run ended before its first message. It passes a pad, so that no hold contains one. */
static int refuse_first(struct run *run, struct order *order, enum record_kind kind,
                        struct record record)
{
    switch (kind) {
    case RECORD_MESSAGE:
        order->refused = record.size;
        return order_accepts(order, record.size, 0) ? -E2BIG : -EMSGSIZE;
    case RECORD_PAD:
        run->end = record.next;
        return 0;
    case RECORD_MISSING:
        ring_expect(run->ring, run->end);
        return -EAGAIN;
    default:
        return -EBADMSG;
    }
}

/* Fills the order and returns the count. -E2BIG is COPY_SHORT's refusal. */
ALWAYS_INLINE int gather_by(struct run *run, struct order *order, enum method method)
{
    const struct region ring = ring_in_registers(run->ring);
    const uint32_t index = run->ring->index;
    const struct order wanted = *order;
    enum record_kind kind = RECORD_MISSING;
    struct record record = {0};
    uint64_t position = run->end;
    uint64_t limit = run->limit;
    size_t filled = 0;
    size_t count = 0;

    for (; count < wanted.count && position_before(position, limit); count++) {
        kind = ring_read(&ring, position, &record);
        if (kind != RECORD_MESSAGE || !order_accepts(&wanted, record.size, filled) ||
            (method == COPY_SHORT && record.size > COPY_FIRST_MAX))
            break;

        const char *payload = ring_payload(&ring, position);

        if (method == IN_PLACE) {
            wanted.messages[count] =
                (emberq_message){payload, record.size, run->deliveries, index, position};
        } else if (method != MEASURE) {
            ring_read_ahead(payload);
            copy_payload(wanted.buffer + filled, payload, record.size);
            if (wanted.sizes)
                wanted.sizes[count] = record.size;
        }
        filled += method == IN_PLACE ? EMBERQ_ALIGN16(record.size) : record.size;
        position = record.next;
    }
    run->end = position;
    return count ? (int)count : refuse_first(run, order, kind, record);
}

static bool is_for_short_records(const struct order *order, const struct region *ring)
{
    return order->exact <= SHORT_MESSAGE && order->exact <= ring->max_message;
}

/*
 * Records of one size need no header to say where the next one is, so the loads of many can be in
 * flight at once. This stops at anything else, and leaves explaining that to gather_by().
 */
ALWAYS_INLINE int gather_records(struct run *run, const struct order *order, enum method method)
{
    const struct region ring = ring_in_registers(run->ring);
    const struct order wanted = *order;
    bool takes_over = method == COPY && run->ring->index == 0;
    uint64_t span = position_span(wanted.exact);
    uint64_t position = run->end;
    uint64_t limit = run->limit;
    size_t count = 0;

    for (; count < wanted.count && position_before(position, limit); count++, position += span) {
        const char *payload = ring_payload(&ring, position);

        if (!ring_is_stamped(&ring, position) ||
            (uint32_t)load_relaxed(&ring_record(&ring, position)->shape) != wanted.exact)
            break;
        if (method != MEASURE)
            copy_payload(wanted.buffer + count * wanted.exact, payload, wanted.exact);
        if (takes_over)
            take_lines_over(payload, wanted.exact);
    }
    run->end = position;
    return (int)count;
}

ALWAYS_INLINE int gather_copies(struct run *run, struct order *order, enum method method)
{
    int count = is_for_short_records(order, run->ring) ? gather_records(run, order, method) : 0;

    return count ? count : gather_by(run, order, method);
}

/* One loop for each method, with no test of it inside. */
static int gather(struct run *run, struct order *order, enum method method)
{
    switch (method) {
    case IN_PLACE:
        return gather_by(run, order, IN_PLACE);
    case COPY:
        return gather_copies(run, order, COPY);
    case COPY_SHORT:
        return gather_copies(run, order, COPY_SHORT);
    default:
        return gather_copies(run, order, MEASURE);
    }
}

/* Fills the order from the front of a grip, and hands back what is left of it. */
static int deliver_grip(struct holder *holder, struct grip *grip, struct order *order)
{
    struct run run = {grip->ring, grip->start, grip->end, grip->earlier + 1};
    int count = gather(&run, order, order->messages ? IN_PLACE : COPY);

    if (count <= 0 || position_before(grip->end, run.end)) {
        holder_consume(holder, grip, grip->start, 0);
        return count == -EMSGSIZE ? count : -EBADMSG;
    }
    if (order->messages) {
        int error = holder_shorten(holder, grip, run.end);

        return error ? error : count;
    }
    STEP(pop_copied_held);
    holder_consume(holder, grip, run.end, count);
    return count;
}

static int deliver_entry(struct holder *holder, const emberq_message *message, struct order *order)
{
    if (!order_accepts(order, message->size, 0)) {
        order->refused = message->size;
        holder_settle(holder, message, 1, EMBERQ_UNREAD);
        return -EMSGSIZE;
    }
    if (order->messages) {
        *order->messages = *message;
        return 1;
    }
    copy_payload(order->buffer, message->data, message->size);
    if (order->sizes)
        *order->sizes = message->size;
    holder_settle(holder, message, 1, EMBERQ_ACK);
    return 1;
}

int consumer_take_orphans(struct consumer *consumer, struct order *order)
{
    struct holder *holder = &consumer->holder;
    struct orphan orphan;
    int result;

    while ((result = sources_find_orphan(&consumer->sources, &orphan)) > 0) {
        emberq_message message;
        struct grip *grip;

        if (orphan.tray) {
            result = holder_adopt_entry(holder, orphan.tray, orphan.index, &message);
            if (result)
                return result < 0 ? result : deliver_entry(holder, &message, order);
        } else {
            result = holder_adopt_hold(holder, orphan.index, &grip);
            if (result)
                return result < 0 ? result : deliver_grip(holder, grip, order);
        }
    }
    return result ? result : -EAGAIN;
}

/*
 * Where the hole at `position` of an abandoned ring ends. Its GPU may still be writing, and one
 * thread's messages have to stay in order, so the gap before a stamp is searched again.
 */
static uint64_t end_of_hole(const struct region *ring, uint64_t position, uint64_t tail)
{
    uint64_t end = tail;
    uint64_t lead;

    while ((GUARD(gap_is_searched_again) || end == tail) &&
           (lead = ring_find_lead(ring, position, end)) != end)
        end = lead;
    return end;
}

/* Records from the host are held as they are copied, to take their lines over, if a hold is free.
 */
static enum method first_method(struct holder *holder, const struct region *ring,
                                const struct order *order)
{
    if (order->messages)
        return IN_PLACE;
    if (ring->index == 0 && is_for_short_records(order, ring) && holder_find_spare(holder))
        return MEASURE;
    return COPY_SHORT;
}

/* Reads as far as the order goes from `head`. A run of no messages is to be stepped over. */
static int look_ahead(const struct region *ring, uint64_t head, struct order *order,
                      enum method *method, uint64_t *end)
{
    uint64_t start = position_of(head);
    struct run run = {ring, start, start + EMBERQ_POSITION(ring->size), 1};
    bool abandoned = false;

    /* After `head`, so that this `head` is known to belong to the ring that is mapped. */
    if (ring->index) {
        uint64_t state = load_acquire(&ring->shared->state); /* [region] */

        if (GUARD(ring_is_checked_after_head) && !region_is_current(ring, state))
            return -EAGAIN;
        abandoned = region_phase(state) == EMBERQ_REGION_ABANDONED;
        if (abandoned)
            run.limit = position_of(load_acquire(&ring->counters->tail));
    }

    /* A hole is passed whole or not at all: in its middle, an inner stamp could look valid. */
    uint64_t tail = run.limit;

    if (order->until && position_before(*order->until, run.limit))
        run.limit = *order->until;
    speculation_begin();

    int count = gather(&run, order, *method);

    if (count == -E2BIG)
        count = gather(&run, order, *method = MEASURE);
    speculation_end();
    if (count == -EAGAIN && abandoned && position_before(start, run.limit)) {
        run.end = end_of_hole(ring, start, tail);
        count = 0;
    }
    *end = run.end;
    return count;
}

int consumer_take_from(struct consumer *consumer, const struct region *ring, struct order *order)
{
    struct holder *holder = &consumer->holder;
    enum method first = first_method(holder, ring, order);
    uint64_t head = load_acquire(&ring->counters->head); /* [head] */

    for (;;) {
        enum method method = first;
        struct grip *grip = NULL;
        uint64_t end = 0;
        int count = look_ahead(ring, head, order, &method, &end);

        if (count < 0) {
            /* Empty, too large or damaged only if that was read at the true head. */
            uint64_t seen = head;

            fence_acquire(); /* [recheck] */
            head = load_acquire(&ring->counters->head);
            if (head == seen)
                return count;
            continue;
        }
        STEP(take_read);

        int won = count && method != COPY_SHORT ? holder_claim(holder, ring, &head, end, &grip)
                                                : head_advance(holder->view, ring, &head, end, 0);

        if (won < 0)
            return won;
        if (!won) {
            /* Or a long batch could lose to single pops for ever. */
            order->count -= order->count / 2;
            continue;
        }
        if (ring->index)
            tally(&holder->seat->from_ports, count);
        if (grip)
            return method == IN_PLACE ? count : deliver_grip(holder, grip, order);
        STEP(take_acknowledged);
        tally(&holder->seat->popped, count);
        ring_released(holder->view, ring);
        if (count)
            return count;
        head = load_acquire(&ring->counters->head);
    }
}

static int take_from_rings(struct consumer *consumer, struct order *order)
{
    struct sources *sources = &consumer->sources;
    struct view *view = consumer->holder.view;

    for (uint32_t tried = 0; tried < sources->ring_count; tried++) {
        if (sources->turn >= sources->ring_count)
            sources->turn = 0;

        uint32_t index = sources->rings[sources->turn];
        const struct region *ring = index ? view->regions[index] : &view->host;
        int count = index && !ring ? -EAGAIN : consumer_take_from(consumer, ring, order);

        /* After a refusal the caller comes back for the same message. */
        if (count != -EMSGSIZE)
            sources->turn++;
        if (count != -EAGAIN)
            return count;
    }
    return -EAGAIN;
}

int consumer_why_none(struct consumer *consumer)
{
    if (!consumer->sources.sealed)
        return -EAGAIN;
    if (!holder_is_empty(&consumer->holder))
        return survey_rings_have_ended(consumer->holder.view) ? -EDEADLK : -EAGAIN;
    return survey_has_ended(consumer->holder.view) ? -EPIPE : -EAGAIN;
}

int consumer_take(struct consumer *consumer, struct order *order)
{
    struct sources *sources = &consumer->sources;

    if (unlikely(!sources->known))
        fetch_or(&consumer->holder.seat->role, EMBERQ_POP);

    int result = sources_refresh(sources);

    if (result)
        return result;

    /* The end is final, even if a dead port's GPU publishes once more. */
    if (sources->sealed && load_acquire(&sources->view->shared->ended))
        return -EPIPE;
    result = sources->has_orphans ? consumer_take_orphans(consumer, order) : -EAGAIN;
    if (result == -EAGAIN)
        result = take_from_rings(consumer, order);
    return result == -EAGAIN ? consumer_why_none(consumer) : result;
}
