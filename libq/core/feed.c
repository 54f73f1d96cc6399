#include "core/feed.h"

#include "core/step.h"

#define FEED_BATCH 128

/* What the device has said about the message in a slot, or 0. */
static uint64_t read_mark(const struct tray *tray, uint32_t slot)
{
    const uint64_t *marks = (const uint64_t *)(tray->region->data + EMBERQ_TRAY_MARKS(tray->slots));
    uint64_t mark = load_acquire(&marks[slot]); /* [mark] */

    return mark >> 2 == tray->blocks[slot].ticket ? mark & 3 : 0;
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
    holder_move(holder, feed->tray, &message, 1);
}

uint32_t feed_collect(struct feed *feed)
{
    struct tray *tray = feed->tray;
    uint32_t collected = 0;

    for (uint32_t slot = tray->blocks[tray->slots].next, next; slot != tray->slots; slot = next) {
        uint64_t mark = read_mark(tray, slot);

        next = tray->blocks[slot].next;
        if (mark < EMBERQ_MARK_ACK)
            continue;
        STEP(mark_seen);
        if (mark == EMBERQ_MARK_ACK)
            holder_settle_entry(&feed->consumer->holder, tray->region, slot, EMBERQ_ACK);
        else
            offer_again(feed, slot);
        tray_free_slot(tray, slot);
        collected++;
    }
    return collected;
}

/* Takes only what fits the gap at the tray's cursor, so that all of it can be moved. */
static int take_what_fits(struct feed *feed, emberq_message *messages)
{
    for (;;) {
        uint32_t room = feed->prefetch - feed->tray->used;
        int64_t gap = room ? tray_find_gap(feed->tray, feed->needed) : -1;

        if (gap < 0)
            return -ENOSPC;

        struct order order = {
            .count = room < FEED_BATCH ? room : FEED_BATCH,
            .capacity = gap,
            .exact = ANY_SIZE,
            .messages = messages,
        };
        int count = consumer_take(feed->consumer, &order);

        feed->needed = count == -EMSGSIZE ? order.refused : 0;
        if (count != -EMSGSIZE)
            return count;
    }
}

int feed_offer(struct feed *feed)
{
    emberq_message messages[FEED_BATCH];
    int count = take_what_fits(feed, messages);

    if (count > 0 && holder_move(&feed->consumer->holder, feed->tray, messages, count) != count)
        return -EBADMSG;
    return count;
}

void feed_finish(struct feed *feed)
{
    static const int verdicts[] = {
        [0] = EMBERQ_UNREAD,
        [EMBERQ_MARK_TAKEN] = EMBERQ_NACK,
        [EMBERQ_MARK_ACK] = EMBERQ_ACK,
        [EMBERQ_MARK_NACK] = EMBERQ_NACK,
    };
    struct holder *holder = &feed->consumer->holder;
    struct tray *tray = feed->tray;

    for (uint32_t slot; (slot = tray->blocks[tray->slots].next) != tray->slots;) {
        holder_settle_entry(holder, tray->region, slot, verdicts[read_mark(tray, slot)]);
        tray_free_slot(tray, slot);
    }
    view_announce(holder->view);
}
