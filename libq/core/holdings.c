#include "core/holdings.h"

#include <errno.h>

#include "core/bell.h"
#include "core/filler.h"
#include "core/move.h"
#include "core/step.h"

void holdings_init(struct holdings *holdings, struct file *file, uint32_t seat)
{
    static uint32_t handles;

    holdings->file = file;
    holdings->seat = &file->shared->seats[seat];
    holdings->who = seat;

    /* Far from those of the process's other handles. */
    holdings->serial = 1 + fetch_add(&handles, 1) * 0x9e3779b1U % SERIAL_MAX;
}

static uint32_t take_serial(struct holdings *holdings)
{
    uint32_t serial = holdings->serial;

    holdings->serial = serial == SERIAL_MAX ? 1 : serial + 1;
    return serial;
}

/* An entry has room for only the low bits of its serial. */
static uint64_t entry_owner(const struct holdings *holdings, uint32_t earlier, uint32_t serial)
{
    return owner_word(holdings->who, earlier) | serial << OWNER_SERIAL_SHIFT;
}

static struct emberq_hold *hold_at(const struct holdings *holdings, uint32_t index)
{
    return &holdings->file->shared->holds[index];
}

static uint32_t find_spare(struct holdings *holdings, uint32_t limit)
{
    STEP(hold_wanted);
    for (uint32_t index = 1; !holdings->spare && index < limit; index++) {
        uint64_t owner = load_relaxed(&hold_at(holdings, index)->owner);

        if (owner != EMBERQ_OWNER_NONE || holdings->count == HOLDINGS_MAX)
            continue;
        raise_high_water(&holdings->file->shared->holds_used, index + 1);
        if (compare_swap(&hold_at(holdings, index)->owner, &owner, holdings->who)) /* [owner] */
            holdings->spare = index;
        STEP(hold_allocated);
    }
    return holdings_spare(holdings);
}

uint32_t holdings_find_spare(struct holdings *holdings)
{
    return find_spare(holdings, HOLDS_FOR_ALL);
}

static struct hold *hold_add(struct holdings *holdings, struct hold hold)
{
    holdings->file->users[hold.ring->index]++;
    holdings->holds[holdings->count] = hold;
    return &holdings->holds[holdings->count++];
}

static void hold_remove(struct holdings *holdings, struct hold *hold)
{
    holdings->file->users[hold->ring->index]--;
    *hold = holdings->holds[--holdings->count];
}

static void count_entries(struct holdings *holdings, uint32_t tray, int change)
{
    holdings->file->users[tray] += change;
    holdings->entries += change;
}

/* Those who wait for the end of the stream wait for this. */
static void wake_if_sealed(struct file *file)
{
    if (unlikely(load_relaxed(&file->shared->seals) >= file->header.producers)) {
        if (GUARD(fence_at_bell))
            fence_full(); /* [bell] */
        bell_ring(&file->shared->readable);
    }
}

/* Lets go of a hold's records before `position`, and of the hold itself if that is all of them. */
static void hold_release(struct holdings *holdings, struct hold *hold, uint64_t position)
{
    const struct ring *ring = hold->ring;
    struct emberq_hold *shared = hold_at(holdings, hold->index);

    if (position != hold->end) {
        hold->start = position;
        store_release(&shared->start, position); /* [hold] */
    } else {
        hold_clear(shared);
        STEP(hold_cleared);
        if (!holdings->spare && hold->index < HOLDS_FOR_ALL)
            holdings->spare = hold->index;
        store_release(&shared->owner, /* [owner] */
                      holdings->spare == hold->index ? holdings->who : EMBERQ_OWNER_NONE);
        hold_remove(holdings, hold);
    }
    STEP(hold_released);
    ring_released(holdings->file, ring);
    wake_if_sealed(holdings->file);
}

static uint64_t orphan_word(uint32_t earlier, int verdict)
{
    return owner_word(EMBERQ_OWNER_ORPHAN, verdict == EMBERQ_NACK ? one_more(earlier) : earlier);
}

static void orphan_hold(struct holdings *holdings, uint32_t index, uint32_t earlier, int verdict)
{
    store_release(&hold_at(holdings, index)->owner, orphan_word(earlier, verdict)); /* [owner] */
    if (GUARD(return_is_announced))
        file_announce(holdings->file, CHANGE_NOTED);
}

static void hold_hand_back(struct holdings *holdings, struct hold *hold, int verdict)
{
    orphan_hold(holdings, hold->index, hold->earlier, verdict);
    hold_remove(holdings, hold);
}

/* Moves a hold's records before `position` to a new hold, and returns that one, or NULL. */
static struct hold *hold_split(struct holdings *holdings, struct hold *hold, uint64_t position,
                               uint32_t limit)
{
    if (!find_spare(holdings, limit))
        return NULL;

    struct hold front = *hold;

    front.end = position;
    front.index = holdings->spare;
    holdings->spare = 0;
    store_relaxed(&hold_at(holdings, front.index)->owner, owner_word(holdings->who, front.earlier));
    store_release(&hold_at(holdings, front.index)->start, front.start); /* [hold] */
    move_run(holdings->file, holdings->seat,
             &(struct emberq_move){
                 .from = move_end(0, hold->index),
                 .from_start = position,
                 .to = move_end(0, front.index),
                 .to_value = claim_word(front.ring->index, position, EMBERQ_CLAIM_WON),
             });
    hold->start = position;
    return hold_add(holdings, front);
}

struct hold *holdings_add_won(struct holdings *holdings, const struct ring *ring, uint64_t start,
                              uint64_t end)
{
    uint32_t index = holdings->spare;

    store_release(&hold_at(holdings, index)->claim, /* [hold] */
                  claim_word(ring->index, end, EMBERQ_CLAIM_WON));
    STEP(claim_marked);
    holdings->spare = 0;
    return hold_add(holdings, (struct hold){ring, start, end, index, 0, take_serial(holdings)});
}

/* Returns the new owner word, or 0 if another reader was quicker. */
static uint64_t adopt(struct holdings *holdings, uint64_t *owner, uint32_t serial)
{
    uint64_t seen = load_relaxed(owner);
    uint64_t own = entry_owner(holdings, owner_earlier(seen), serial);

    if (owner_who(seen) != EMBERQ_OWNER_ORPHAN || !compare_swap(owner, &seen, own)) /* [owner] */
        return 0;
    STEP(orphan_adopted);
    return own;
}

int holdings_adopt_hold(struct holdings *holdings, uint32_t index, struct hold **hold)
{
    if (holdings->count == HOLDINGS_MAX)
        return -ENOBUFS;

    uint64_t owner = adopt(holdings, &hold_at(holdings, index)->owner, 0);
    const struct ring *ring = NULL;
    struct range range;

    if (!owner)
        return 0;

    int error =
        hold_read(holdings->file, index, &range) ? file_ring(holdings->file, range.ring, &ring) : 0;

    if (!ring) {
        orphan_hold(holdings, index, owner_earlier(owner), EMBERQ_UNREAD);
        return error ? error : -EBADMSG;
    }
    *hold = hold_add(holdings, (struct hold){ring, range.start, range.end, index,
                                             owner_earlier(owner), take_serial(holdings)});
    return 1;
}

int holdings_adopt_entry(struct holdings *holdings, const struct tray *tray, uint32_t slot,
                         emberq_message *message)
{
    struct emberq_entry *entry = tray_entry(tray, slot);
    uint64_t owner = adopt(holdings, &entry->owner, take_serial(holdings));

    if (!owner)
        return 0;
    count_entries(holdings, tray->index, 1);
    *message = message_form(tray->index, owner_serial(owner), owner_earlier(owner));
    message->data = tray_payload(tray, entry, &message->size);
    message->private_position = load_relaxed(&entry->ticket);
    if (message->data && tray_entry(tray, message->private_position) == entry)
        return 1;
    holdings_settle_entry(holdings, tray, slot, EMBERQ_UNREAD);
    return -EBADMSG;
}

int holdings_shorten(struct holdings *holdings, struct hold *hold, uint64_t position)
{
    if (position == hold->end)
        return 0;

    bool split = hold_split(holdings, hold, position, EMBERQ_HOLDS);

    hold_hand_back(holdings, hold, EMBERQ_UNREAD);
    return split ? 0 : -ENOBUFS;
}

void holdings_consume(struct holdings *holdings, struct hold *hold, uint64_t position, size_t count)
{
    bool rest = position != hold->end;

    if (count) {
        hold_release(holdings, hold, position);
        tally(&holdings->seat->popped, count);
    }
    if (rest)
        hold_hand_back(holdings, hold, EMBERQ_UNREAD);
}

ALWAYS_INLINE struct hold *find_hold(struct holdings *holdings, const emberq_message *message)
{
    for (uint32_t index = 0; index < holdings->count; index++) {
        struct hold *hold = &holdings->holds[index];

        if (hold->ring->index == message_region(message) &&
            hold->serial == message_serial(message) &&
            message->private_position - hold->start < hold->end - hold->start)
            return hold;
    }
    return NULL;
}

/* Any other tray may have been punched out, and reading it would need memory. */
static const struct tray *tray_in_use(const struct holdings *holdings, uint32_t index)
{
    const struct region *region = holdings->file->regions[index];

    return holdings->file->users[index] && region->kind == REGION_TRAY ? &region->tray : NULL;
}

/* The tray in which the seat has that message, or NULL. */
static const struct tray *find_tray(const struct holdings *holdings, const emberq_message *message)
{
    const struct tray *tray = tray_in_use(holdings, message_region(message));
    const struct emberq_entry *entry = tray ? tray_entry(tray, message->private_position) : NULL;

    if (!entry ||
        (uint32_t)load_relaxed(&entry->owner) !=
            entry_owner(holdings, 0, message_serial(message)) ||
        load_relaxed(&entry->ticket) != message->private_position)
        return NULL;
    return tray;
}

bool holdings_has(struct holdings *holdings, const emberq_message *message)
{
    if (message_region(message) < EMBERQ_RINGS)
        return find_hold(holdings, message);
    return find_tray(holdings, message);
}

/* Reads the hold's record at `position`, if that is where `message` is. */
ALWAYS_INLINE bool hold_step(const struct hold *hold, const emberq_message *message,
                             uint64_t position, struct record *record)
{
    return position != hold->end && message->private_position == position &&
           message_region(message) == hold->ring->index &&
           message_serial(message) == hold->serial &&
           ring_read(hold->ring, position, record) == RECORD_MESSAGE &&
           !position_before(hold->end, record->next);
}

struct holding holdings_find(struct holdings *holdings, const emberq_message *message)
{
    uint64_t position = message->private_position;
    struct holding found = {0};

    if (message_region(message) >= EMBERQ_RINGS) {
        const struct tray *tray = find_tray(holdings, message);

        if (tray)
            found.bytes = tray_payload(tray, tray_entry(tray, position), &found.size);
        return found;
    }

    struct hold *hold = find_hold(holdings, message);
    struct record record;

    if (!hold || !hold_step(hold, message, position_of(position), &record))
        return found;
    return (struct holding){ring_payload(hold->ring, position), record.size,
                            hold->start == position ? hold : NULL};
}

int holdings_ack_found(struct holdings *holdings, const emberq_message *message,
                       const struct holding *found)
{
    if (!found->hold)
        return holdings_settle(holdings, message, 1, EMBERQ_ACK);
    hold_release(holdings, found->hold, found->hold->start + position_span(found->size));
    tally(&holdings->seat->popped, 1);
    return 0;
}

/* Finds a message's hold, and splits off whatever comes before the message in it. */
static int hold_starting_at(struct holdings *holdings, const emberq_message *message,
                            struct hold **hold)
{
    struct record record;

    *hold = find_hold(holdings, message);
    if (!*hold)
        return -EINVAL;
    if (!hold_step(*hold, message, position_of(message->private_position), &record))
        return -EBADMSG;
    if ((*hold)->start != message->private_position &&
        !hold_split(holdings, *hold, message->private_position, HOLDS_FOR_ALL))
        return -ENOBUFS;
    return 0;
}

/* Goes by the caller's copies: reading each record again would cost more than acquiring it did. */
static size_t count_neighbours(const struct hold *hold, const emberq_message *messages,
                               size_t count)
{
    const uint32_t region = messages->private_region;
    const uint64_t length = hold->end - hold->start;
    uint64_t position = messages->private_position;
    size_t run = 1;

    for (; run < count; run++) {
        position += position_span(messages[run - 1].size);
        if (messages[run].private_position != position || messages[run].private_region != region ||
            position - hold->start >= length)
            break;
    }
    return run;
}

/* Settles the leading messages that are neighbours in one hold, and returns how many. */
static int settle_run(struct holdings *holdings, const emberq_message *messages, size_t count,
                      int verdict)
{
    struct hold *hold;
    struct record record;
    int error = hold_starting_at(holdings, messages, &hold);

    if (error)
        return error;

    size_t run = count_neighbours(hold, messages, count);

    if (!hold_step(hold, &messages[run - 1], messages[run - 1].private_position, &record))
        return -EBADMSG;

    uint64_t end = record.next;

    if (verdict == EMBERQ_ACK) {
        hold_release(holdings, hold, end);
        tally(&holdings->seat->popped, run);
        return (int)run;
    }
    if (end != hold->end && !(hold = hold_split(holdings, hold, end, HOLDS_FOR_ALL)))
        return -ENOBUFS;
    hold_hand_back(holdings, hold, verdict);
    return (int)run;
}

void holdings_ack_entries(struct holdings *holdings, const struct tray *tray, const uint32_t *slots,
                          uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        store_release(&tray_entry(tray, slots[i])->owner, EMBERQ_OWNER_NONE); /* [owner] */
        STEP(entry_settled);
    }
    count_entries(holdings, tray->index, -(int)count);
    tally(&holdings->seat->popped, count);

    /* The stream cannot end while this seat has other entries. */
    if (!holdings->entries)
        wake_if_sealed(holdings->file);
}

void holdings_settle_entry(struct holdings *holdings, const struct tray *tray, uint32_t slot,
                           int verdict)
{
    uint64_t *owner = &tray_entry(tray, slot)->owner;

    if (verdict == EMBERQ_ACK) {
        holdings_ack_entries(holdings, tray, &slot, 1);
        return;
    }
    store_release(owner, orphan_word(owner_earlier(load_relaxed(owner)), verdict)); /* [owner] */
    STEP(entry_settled);
    tray_note_return(tray, slot);
    count_entries(holdings, tray->index, -1);
}

int holdings_settle(struct holdings *holdings, const emberq_message *messages, size_t count,
                    int verdict)
{
    for (size_t done = 0; done < count;) {
        const emberq_message *message = &messages[done];

        if (message_region(message) < EMBERQ_RINGS) {
            int run = settle_run(holdings, message, count - done, verdict);

            if (run < 0)
                return run;
            done += run;
            continue;
        }

        const struct tray *tray = find_tray(holdings, message);

        if (!tray)
            return -EINVAL;
        holdings_settle_entry(holdings, tray, tray_slot(tray, message->private_position), verdict);
        if (GUARD(return_is_announced) && verdict != EMBERQ_ACK)
            file_announce(holdings->file, CHANGE_NOTED);
        done++;
    }
    return 0;
}

static void commit_to_tray(struct holdings *holdings, struct filler *filler, uint64_t from,
                           uint64_t from_start)
{
    move_run(holdings->file, holdings->seat,
             &(struct emberq_move){
                 .from = from,
                 .from_start = from_start,
                 .to = move_end(filler->tray->index, 0),
                 .to_value = filler->next_ticket,
             });
}

static int move_entry(struct holdings *holdings, struct filler *filler, emberq_message *message)
{
    const struct tray *tray = find_tray(holdings, message);
    uint32_t ticket = (uint32_t)message->private_position;

    if (!tray)
        return -EINVAL;
    if (!filler_stage(filler, message, 1, owner_word(holdings->who, message->deliveries - 1)))
        return 0;
    commit_to_tray(holdings, filler, move_end(tray->index, ticket), 0);
    store_release(&tray_entry(tray, ticket)->owner, EMBERQ_OWNER_NONE); /* [owner] */
    count_entries(holdings, tray->index, -1);
    count_entries(holdings, filler->tray->index, 1);
    return 1;
}

/* The messages are known to be the hold's first. */
static int move_records(struct holdings *holdings, struct filler *filler, struct hold *hold,
                        emberq_message *messages, size_t count)
{
    uint64_t end = messages[count - 1].private_position + position_span(messages[count - 1].size);
    size_t moved =
        filler_stage(filler, messages, count, entry_owner(holdings, hold->earlier, hold->serial));

    if (!moved)
        return 0;
    if (moved < count)
        end = messages[moved].private_position;
    commit_to_tray(holdings, filler, move_end(0, hold->index), end);
    count_entries(holdings, filler->tray->index, (int)moved);
    hold_release(holdings, hold, end);
    return (int)moved;
}

int holdings_move(struct holdings *holdings, struct filler *filler, emberq_message *messages,
                  size_t count)
{
    struct hold *hold;
    struct record record;
    int error = hold_starting_at(holdings, messages, &hold);
    size_t run = 0;

    if (error)
        return error;

    uint64_t end = hold->start;

    for (; run < count && hold_step(hold, &messages[run], end, &record); run++) {
        messages[run].data = ring_payload(hold->ring, end);
        messages[run].size = record.size;
        end = record.next;
    }
    return run ? move_records(holdings, filler, hold, messages, run) : 0;
}

int holdings_move_taken(struct holdings *holdings, struct filler *filler, emberq_message *messages,
                        size_t count)
{
    if (message_region(messages) >= EMBERQ_RINGS)
        return move_entry(holdings, filler, messages);
    return move_records(holdings, filler, find_hold(holdings, messages), messages, count);
}

static void hand_back_entries(struct holdings *holdings, uint32_t index)
{
    const struct tray *tray;

    for (uint32_t slot = 0;
         holdings->entries && (tray = tray_in_use(holdings, index)) && slot < tray->slots; slot++)
        if (owner_who(load_relaxed(&tray_entry(tray, slot)->owner)) == holdings->who)
            holdings_settle_entry(holdings, tray, slot, EMBERQ_NACK);
}

void holdings_leave(struct holdings *holdings)
{
    if (holdings->entries) {
        for (uint32_t index = EMBERQ_RINGS; index < EMBERQ_REGIONS; index++)
            hand_back_entries(holdings, index);
        file_announce(holdings->file, CHANGE_NOTED);
    }
    while (holdings->count)
        hold_hand_back(holdings, &holdings->holds[0], EMBERQ_NACK);
    if (holdings->spare)
        store_release(&hold_at(holdings, holdings->spare)->owner, EMBERQ_OWNER_NONE); /* [owner] */
    holdings->spare = 0;
}
