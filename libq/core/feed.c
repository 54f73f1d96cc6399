#include "core/feed.h"

#include <stdlib.h>

#include "core/cells.h"
#include "core/step.h"

/* More than is offered at a time, so that collecting keeps up. */
#define COLLECT_BATCH (2 * FEED_BATCH)

/* Blocks that a search for a gap may pass, for each ticket that the device draws. */
#define WALK_FOR_EACH 8

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

bool feed_init(struct feed *feed, struct consumer *consumer, struct tray *tray, uint32_t prefetch)
{
    *feed = (struct feed){
        .consumer = consumer,
        .tray = tray,
        .prefetch = prefetch,
        .returned = calloc(prefetch, sizeof *feed->returned),
    };
    consumer->sources.cursor.skipped = tray->region->index;
    return feed->returned && marks_init(&feed->marks, tray);
}

void feed_free(struct feed *feed)
{
    marks_free(&feed->marks);
    free(feed->returned);
}

/* Under a new ticket, with its bytes where they are, so it needs no room in the arena. */
static void offer_again(struct feed *feed, uint32_t slot)
{
    struct holder *holder = &feed->consumer->holder;
    struct emberq_entry *entry = tray_entry(feed->tray->region, slot);
    uint32_t earlier = one_more(feed->tray->blocks[slot].earlier);
    emberq_message message = {
        .deliveries = earlier + 1,
        .private_region = feed->tray->region->index,
        .private_position = feed->tray->blocks[slot].ticket,
    };

    store_relaxed(&entry->owner, owner_word(holder->who, earlier));
    holder_move_taken(holder, feed->tray, &message, 1);
}

uint32_t feed_collect(struct feed *feed, uint32_t effort)
{
    struct holder *holder = &feed->consumer->holder;
    struct tray *tray = feed->tray;
    uint32_t returned_before = feed->returned_count;
    uint64_t found[COLLECT_BATCH];
    uint32_t count = marks_collect(&feed->marks, found, COLLECT_BATCH, effort);
    uint32_t acks[COLLECT_BATCH];
    uint32_t ack_count = 0;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = tray_slot(tray, found[i] >> 2);

        STEP(mark_seen);
        switch (found[i] & 3) {
        case EMBERQ_MARK_ACK:
            acks[ack_count++] = slot;
            break;
        case EMBERQ_MARK_NACK:
            offer_again(feed, slot);
            tray_free_slot(tray, slot);
            break;
        default:
            holder_settle_entry(holder, tray->region, slot, EMBERQ_UNREAD);
            feed->returned[feed->returned_count++] = slot;
        }
    }
    if (ack_count)
        holder_ack_entries(holder, tray->region, acks, ack_count);
    for (uint32_t i = 0; i < ack_count; i++)
        tray_free_slot(tray, acks[i]);
    if (feed->returned_count != returned_before)
        view_announce(holder->view);
    return count;
}

/* Returns 1, an error, or 0 if somebody else was quicker. It needs no room in the arena either. */
static int take_back(struct feed *feed, uint32_t slot)
{
    struct holder *holder = &feed->consumer->holder;
    emberq_message message;
    int adopted = holder_adopt_entry(holder, feed->tray->region, slot, &message);

    return adopted > 0 && holder_move_taken(holder, feed->tray, &message, 1) != 1 ? -EBADMSG
                                                                                  : adopted;
}

/* Offers again what nobody else has adopted, and frees what they are done with. As feed_offer(). */
static int visit_returned(struct feed *feed, uint32_t limit)
{
    uint32_t count = feed->returned_count;
    uint32_t offered = 0;
    int error = 0;

    feed->returned_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = feed->returned[i];
        uint64_t owner = load_acquire(&tray_entry(feed->tray->region, slot)->owner); /* [owner] */
        int taken = 0;

        if (owner_who(owner) == EMBERQ_OWNER_ORPHAN && !error) {
            taken = offered < limit ? take_back(feed, slot) : -EBUSY;
            error = taken < 0 ? taken : 0;
            offered += taken > 0;
        }
        if (taken > 0 || owner == EMBERQ_OWNER_NONE || !GUARD(returned_slot_is_kept))
            tray_free_slot(feed->tray, slot);
        else
            feed->returned[feed->returned_count++] = slot;
    }
    return offered ? (int)offered : error;
}

/*
 * In a full arena, each search would pass every block. So the next one waits until the device has
 * drawn enough to pay for this one, which is never more than a part of what it has left to draw.
 */
static int64_t find_gap(struct feed *feed)
{
    struct tray *tray = feed->tray;
    uint64_t oldest = feed->marks.oldest;
    uint64_t walked = tray->walked;

    if (oldest < feed->next_walk && tray_gap(tray) < EMBERQ_ALIGN16(feed->needed))
        return -1;

    int64_t gap = tray_find_gap(tray, feed->needed);

    if (tray->walked != walked)
        feed->next_walk =
            oldest + lesser(tray->walked - walked, tray->next_ticket - oldest) / WALK_FOR_EACH;
    return gap;
}

/* Takes only what fits the gap at the tray's cursor, so that all of it can be moved. */
static int take_what_fits(struct feed *feed, emberq_message *messages, uint32_t limit)
{
    struct consumer *consumer = feed->consumer;

    for (;;) {
        uint32_t room = feed->prefetch - feed->tray->used;
        int64_t gap = room ? find_gap(feed) : -1;

        if (gap < 0)
            return -ENOSPC;
        if (!limit)
            return sources_are_ready(&consumer->sources) ? -EBUSY : consumer_why_none(consumer);

        struct order order = {
            .count = lesser(room, limit),
            .capacity = gap,
            .exact = ANY_SIZE,
            .messages = messages,
        };
        int count = consumer_take(consumer, &order);

        feed->needed = count == -EMSGSIZE ? order.refused : 0;
        if (count != -EMSGSIZE)
            return count;
    }
}

int feed_offer(struct feed *feed, uint32_t limit)
{
    emberq_message messages[FEED_BATCH];
    int count = visit_returned(feed, limit);

    if (count)
        return count;
    count = take_what_fits(feed, messages, lesser(limit, FEED_BATCH));
    if (count > 0 &&
        holder_move_taken(&feed->consumer->holder, feed->tray, messages, count) != count)
        return -EBADMSG;
    return count;
}

void feed_recall(struct feed *feed, uint32_t count, uint64_t end)
{
    struct tray *tray = feed->tray;
    uint64_t ticket = feed->marks.oldest + feed_recalled(feed);

    for (; count && ticket < lesser(end, tray->next_ticket); ticket++) {
        if (tray_has(tray, ticket)) {
            cells_recall(tray->cells, tray_slot(tray, ticket));
            count--;
        }
    }
    feed->recall_end = ticket;
}

void feed_finish(struct feed *feed)
{
    static const int verdicts[] = {
        [MARK_NONE] = EMBERQ_UNREAD,       [EMBERQ_MARK_RETURNED] = EMBERQ_UNREAD,
        [EMBERQ_MARK_TAKEN] = EMBERQ_NACK, [EMBERQ_MARK_ACK] = EMBERQ_ACK,
        [EMBERQ_MARK_NACK] = EMBERQ_NACK,
    };
    struct holder *holder = &feed->consumer->holder;
    struct tray *tray = feed->tray;

    /* These are no longer the port's to settle, and nothing will be written over them now. */
    while (GUARD(finish_leaves_returned) && feed->returned_count)
        tray_free_slot(tray, feed->returned[--feed->returned_count]);
    for (uint32_t slot; (slot = tray->blocks[tray->slots].next) != tray->slots;) {
        uint64_t mark = marks_read(&feed->marks, tray->blocks[slot].ticket);

        holder_settle_entry(holder, tray->region, slot, verdicts[mark]);
        tray_free_slot(tray, slot);
    }
    view_announce(holder->view);
}
