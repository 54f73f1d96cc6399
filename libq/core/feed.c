#include "core/feed.h"

#include <stdlib.h>

#include "core/cells.h"
#include "core/outbox.h"
#include "core/requests.h"
#include "core/step.h"

/* More than is offered at a time, so that collecting keeps up. */
#define COLLECT_BATCH (2 * FEED_BATCH)

/* Blocks that a search for a gap may pass, for each ticket that the device draws. */
#define WALK_FOR_EACH 8

bool feed_init(struct feed *feed, struct reader *reader, struct filler *filler, uint32_t prefetch)
{
    *feed = (struct feed){
        .reader = reader,
        .filler = filler,
        .prefetch = prefetch,
        .returned = calloc(prefetch, sizeof *feed->returned),
    };
    reader->sources.own_tray = filler->tray->index;
    return feed->returned && marks_init(&feed->marks, filler);
}

void feed_free(struct feed *feed)
{
    marks_free(&feed->marks);
    free(feed->returned);
}

/* Under a new ticket, with its bytes where they are, so it needs no room in the arena. */
static void offer_again(struct feed *feed, uint32_t slot)
{
    struct holdings *holdings = &feed->reader->holdings;
    struct emberq_entry *entry = tray_entry(feed->filler->tray, slot);
    uint32_t earlier = one_more(feed->filler->blocks[slot].earlier);
    emberq_message message = message_form(feed->filler->tray->index, 0, earlier);

    message.private_position = feed->filler->blocks[slot].ticket;
    store_relaxed(&entry->owner, owner_word(holdings->who, earlier));
    holdings_move_taken(holdings, feed->filler, &message, 1);
}

/* A request is done with only once its caller has the answer. Otherwise it goes out again. */
static uint64_t heed_mark(struct feed *feed, uint32_t slot, uint64_t mark)
{
    if (likely(!feed->filler->outbox.room) || mark != EMBERQ_MARK_ACK)
        return mark;
    return outbox_forward(feed->reader->file, feed->filler, slot) ? EMBERQ_MARK_NACK : mark;
}

uint32_t feed_collect(struct feed *feed, uint32_t effort)
{
    struct holdings *holdings = &feed->reader->holdings;
    struct filler *filler = feed->filler;
    uint32_t returned_before = feed->returned_count;
    uint64_t found[COLLECT_BATCH];
    uint32_t count = marks_collect(&feed->marks, found, COLLECT_BATCH, effort);
    uint32_t acks[COLLECT_BATCH];
    uint32_t ack_count = 0;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = filler_slot(filler, found[i] >> 2);

        STEP(mark_seen);
        switch (heed_mark(feed, slot, found[i] & 3)) {
        case EMBERQ_MARK_ACK:
            acks[ack_count++] = slot;
            break;
        case EMBERQ_MARK_NACK:
            offer_again(feed, slot);
            filler_free_slot(filler, slot);
            break;
        default:
            holdings_settle_entry(holdings, filler->tray, slot, EMBERQ_UNREAD);
            feed->returned[feed->returned_count++] = slot;
        }
    }
    if (ack_count)
        holdings_ack_entries(holdings, filler->tray, acks, ack_count);
    for (uint32_t i = 0; i < ack_count; i++)
        filler_free_slot(filler, acks[i]);
    if (feed->returned_count != returned_before)
        file_announce(holdings->file, CHANGE_NOTED);
    return count;
}

/* Returns 1, an error, or 0 if somebody else was quicker. It needs no room in the arena either. */
static int take_back(struct feed *feed, uint32_t slot)
{
    struct holdings *holdings = &feed->reader->holdings;
    emberq_message message;
    int adopted = holdings_adopt_entry(holdings, feed->filler->tray, slot, &message);

    return adopted > 0 && holdings_move_taken(holdings, feed->filler, &message, 1) != 1 ? -EBADMSG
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
        uint64_t owner = load_acquire(&tray_entry(feed->filler->tray, slot)->owner); /* [owner] */
        int taken = 0;

        if (owner_who(owner) == EMBERQ_OWNER_ORPHAN && !error) {
            taken = offered < limit ? take_back(feed, slot) : FEED_AT_LIMIT;
            error = taken < 0 ? taken : 0;
            offered += taken > 0;
        }
        if (taken > 0 || owner == EMBERQ_OWNER_NONE || !GUARD(returned_slot_is_kept))
            filler_free_slot(feed->filler, slot);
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
    struct filler *filler = feed->filler;
    uint64_t oldest = feed->marks.oldest;
    uint64_t walked = filler->walked;

    if (oldest < feed->next_walk && filler_gap(filler) < EMBERQ_ALIGN16(feed->needed))
        return -1;

    int64_t gap = filler_find_gap(filler, feed->needed);

    if (filler->walked != walked)
        feed->next_walk =
            oldest + lesser(filler->walked - walked, filler->next_ticket - oldest) / WALK_FOR_EACH;
    return gap;
}

/* Takes only what fits the gap at the tray's cursor, so that all of it can be moved. */
static int take_what_fits(struct feed *feed, emberq_message *messages, uint32_t limit)
{
    struct reader *reader = feed->reader;

    for (;;) {
        uint32_t room = feed->prefetch - feed->filler->used;
        int64_t gap = room ? find_gap(feed) : -1;

        if (gap < 0)
            return FEED_TRAY_FULL;
        if (!limit)
            return sources_are_ready(&reader->sources) ? FEED_AT_LIMIT : reader_why_none(reader);

        struct want want = {
            .count = lesser(room, limit),
            .capacity = gap,
            .exact = ANY_SIZE,
            .messages = messages,
        };
        int count = (feed->filler->outbox.room ? requests_take : reader_take)(reader, &want);

        feed->needed = count == -EMSGSIZE ? want.refused : 0;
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
        holdings_move_taken(&feed->reader->holdings, feed->filler, messages, count) != count)
        return -EBADMSG;
    return count;
}

void feed_recall(struct feed *feed, uint32_t count, uint64_t end)
{
    struct filler *filler = feed->filler;
    uint64_t ticket = feed->marks.oldest + feed_recalled(feed);

    for (; count && ticket < lesser(end, filler->next_ticket); ticket++) {
        if (filler_has(filler, ticket)) {
            cells_recall(filler->cells, filler_slot(filler, ticket));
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
    struct holdings *holdings = &feed->reader->holdings;
    struct filler *filler = feed->filler;

    /* These are no longer the port's to settle, and nothing will be written over them now. */
    while (GUARD(finish_leaves_returned) && feed->returned_count)
        filler_free_slot(filler, feed->returned[--feed->returned_count]);
    for (uint32_t slot; (slot = filler->blocks[filler->slots].next) != filler->slots;) {
        uint64_t mark =
            heed_mark(feed, slot, marks_read(&feed->marks, filler->blocks[slot].ticket));

        holdings_settle_entry(holdings, filler->tray, slot, verdicts[mark]);
        filler_free_slot(filler, slot);
    }
    file_announce(holdings->file, CHANGE_NOTED);
}
