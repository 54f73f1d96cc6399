#include "core/holder.h"

#include <errno.h>

#include "core/bell.h"
#include "core/step.h"
#include "core/tray.h"

static struct emberq_hold *hold_at(const struct holder *holder, uint32_t hold)
{
    return &holder->view->shared->holds[hold];
}

static bool find_spare(struct holder *holder, uint32_t limit)
{
    if (holder->grip_count == GRIPS_MAX)
        return false;
    STEP(hold_wanted);
    for (uint32_t hold = 1; !holder->spare && hold < limit; hold++) {
        uint64_t owner = load_relaxed(&hold_at(holder, hold)->owner);

        if (owner != EMBERQ_OWNER_NONE)
            continue;
        raise_mark(&holder->view->shared->holds_used, hold + 1);
        if (compare_swap(&hold_at(holder, hold)->owner, &owner, holder->who))
            holder->spare = hold;
        STEP(hold_allocated);
    }
    return holder->spare;
}

bool holder_find_spare(struct holder *holder)
{
    return find_spare(holder, HOLDS_FOR_ALL);
}

static struct grip *grip_add(struct holder *holder, struct grip grip)
{
    holder->view->users[grip.ring->index]++;
    holder->grips[holder->grip_count] = grip;
    return &holder->grips[holder->grip_count++];
}

static void grip_remove(struct holder *holder, struct grip *grip)
{
    holder->view->users[grip->ring->index]--;
    *grip = holder->grips[--holder->grip_count];
}

static void count_entries(struct holder *holder, uint32_t tray, int change)
{
    holder->view->users[tray] += change;
    holder->entries += change;
}

/* Those who wait for the end of the stream wait for this. */
static void wake_if_sealed(struct view *view)
{
    if (unlikely(load_relaxed(&view->shared->seals) >= view->header.producers)) {
        if (GUARD(fence_at_bell))
            fence_full();
        bell_ring(&view->shared->readable);
    }
}

/* Lets go of a grip's records before `position`, and of the grip itself if that is all of them. */
static void grip_release(struct holder *holder, struct grip *grip, uint64_t position)
{
    const struct region *ring = grip->ring;
    struct emberq_hold *hold = hold_at(holder, grip->hold);

    if (position != grip->end) {
        grip->start = position;
        store_release(&hold->start, position); /* [hold] */
    } else {
        store_release(&hold->claim, 0); /* [hold] */
        STEP(hold_cleared);
        if (!holder->spare && grip->hold < HOLDS_FOR_ALL)
            holder->spare = grip->hold;
        store_release(&hold->owner, holder->spare == grip->hold ? holder->who : EMBERQ_OWNER_NONE);
        grip_remove(holder, grip);
    }
    STEP(hold_released);
    ring_released(holder->view, ring);
    wake_if_sealed(holder->view);
}

static uint64_t orphan_word(uint32_t earlier, int verdict)
{
    return owner_word(EMBERQ_OWNER_ORPHAN, verdict == EMBERQ_NACK ? one_more(earlier) : earlier);
}

static void grip_hand_back(struct holder *holder, struct grip *grip, int verdict)
{
    store_release(&hold_at(holder, grip->hold)->owner, /* [owner] */
                  orphan_word(grip->earlier, verdict));
    grip_remove(holder, grip);
    if (GUARD(return_is_announced))
        view_announce(holder->view);
}

/* Moves a grip's records before `position` to a new grip, and returns that one, or NULL. */
static struct grip *grip_split(struct holder *holder, struct grip *grip, uint64_t position,
                               uint32_t limit)
{
    if (!find_spare(holder, limit))
        return NULL;

    struct grip front = *grip;

    front.end = position;
    front.hold = holder->spare;
    holder->spare = 0;
    store_relaxed(&hold_at(holder, front.hold)->owner, owner_word(holder->who, front.earlier));
    store_release(&hold_at(holder, front.hold)->start, front.start);
    move_run(holder->view, holder->seat,
             &(struct emberq_move){
                 .from = move_place(0, grip->hold),
                 .from_start = position,
                 .to = move_place(0, front.hold),
                 .to_value = claim_word(front.ring->index, position, EMBERQ_CLAIM_WON),
             });
    grip->start = position;
    return grip_add(holder, front);
}

int holder_claim(struct holder *holder, const struct region *ring, uint64_t *head, uint64_t end,
                 struct grip **grip)
{
    if (!holder->spare) {
        uint64_t seen = *head;

        if (!holder_find_spare(holder))
            return -ENOBUFS;

        /* The hold's last owner may have won this very range with it, and `head` would say so. */
        if (GUARD(hold_is_older_than_head))
            *head = load_acquire(&ring->counters->head);
        if (*head != seen)
            return 0;
    }
    if (holder->grip_count == GRIPS_MAX)
        return -ENOBUFS;

    struct emberq_hold *hold = hold_at(holder, holder->spare);
    uint64_t start = position_of(*head);

    hold_announce(hold, ring->index, start, end);
    STEP(claim_announced);
    if (!head_advance(holder->view, ring, head, end, holder->spare)) {
        STEP(claim_lost);
        store_release(&hold->claim, 0);
        if (GUARD(loser_reclaims))
            ring_released(holder->view, ring);
        return 0;
    }
    STEP(claim_won);
    store_release(&hold->claim, claim_word(ring->index, end, EMBERQ_CLAIM_WON));
    STEP(claim_marked);
    *grip = grip_add(holder, (struct grip){ring, start, end, holder->spare, 0});
    holder->spare = 0;
    return 1;
}

static bool adopt(struct holder *holder, uint64_t *owner, uint32_t *earlier)
{
    uint64_t seen = load_relaxed(owner);

    *earlier = owner_earlier(seen);
    if (owner_who(seen) != EMBERQ_OWNER_ORPHAN ||
        !compare_swap(owner, &seen, owner_word(holder->who, *earlier))) /* [owner] */
        return false;
    STEP(orphan_adopted);
    return true;
}

int holder_adopt_hold(struct holder *holder, uint32_t hold, struct grip **grip)
{
    struct region *ring = NULL;
    struct range range;
    uint32_t earlier;
    int error = 0;

    if (holder->grip_count == GRIPS_MAX)
        return -ENOBUFS;
    if (!adopt(holder, &hold_at(holder, hold)->owner, &earlier))
        return 0;
    if (hold_read(holder->view, hold, &range))
        error = view_region(holder->view, range.ring, &ring, NULL);
    if (!ring) {
        store_release(&hold_at(holder, hold)->owner, orphan_word(earlier, EMBERQ_UNREAD));
        view_announce(holder->view);
        return error ? error : -EBADMSG;
    }
    *grip = grip_add(holder, (struct grip){ring, range.start, range.end, hold, earlier});
    return 1;
}

int holder_adopt_entry(struct holder *holder, const struct region *tray, uint64_t slot,
                       emberq_message *message)
{
    struct emberq_entry *entry = tray_entry(tray, slot);
    uint32_t earlier;

    if (!adopt(holder, &entry->owner, &earlier))
        return 0;
    count_entries(holder, tray->index, 1);
    message->data = entry_payload(tray, entry, &message->size);
    message->deliveries = earlier + 1;
    message->private_region = tray->index;
    message->private_position = load_relaxed(&entry->ticket);
    if (message->data && tray_entry(tray, message->private_position) == entry)
        return 1;
    holder_settle_entry(holder, tray, slot, EMBERQ_UNREAD);
    return -EBADMSG;
}

int holder_shorten(struct holder *holder, struct grip *grip, uint64_t position)
{
    if (position == grip->end)
        return 0;

    bool split = grip_split(holder, grip, position, EMBERQ_HOLDS);

    grip_hand_back(holder, grip, EMBERQ_UNREAD);
    return split ? 0 : -ENOBUFS;
}

void holder_consume(struct holder *holder, struct grip *grip, uint64_t position, size_t count)
{
    bool rest = position != grip->end;

    if (count) {
        grip_release(holder, grip, position);
        tally(&holder->seat->popped, count);
    }
    if (rest)
        grip_hand_back(holder, grip, EMBERQ_UNREAD);
}

static struct grip *find_grip(struct holder *holder, const emberq_message *message)
{
    for (uint32_t index = 0; index < holder->grip_count; index++) {
        struct grip *grip = &holder->grips[index];

        if (grip->ring->index == message->private_region &&
            message->private_position - grip->start < grip->end - grip->start)
            return grip;
    }
    return NULL;
}

static struct emberq_entry *find_entry(const struct holder *holder, const emberq_message *message)
{
    uint32_t region = message->private_region;
    const struct region *tray = region < EMBERQ_REGIONS ? holder->view->regions[region] : NULL;
    struct emberq_entry *entry = tray ? tray_entry(tray, message->private_position) : NULL;

    if (!entry || owner_who(load_relaxed(&entry->owner)) != holder->who ||
        load_relaxed(&entry->ticket) != message->private_position)
        return NULL;
    return entry;
}

bool holder_has(struct holder *holder, const emberq_message *message)
{
    if (message->private_region < EMBERQ_RINGS)
        return find_grip(holder, message);
    return find_entry(holder, message);
}

/* Reads the grip's record at `position`, if that is where `message` is. */
static bool grip_step(const struct grip *grip, const emberq_message *message, uint64_t position,
                      struct record *record)
{
    return position != grip->end && message->private_position == position &&
           message->private_region == grip->ring->index &&
           ring_read(grip->ring, position, record) == RECORD_MESSAGE &&
           !position_before(grip->end, record->next);
}

/* Finds a message's grip, and splits off whatever comes before the message in it. */
static int grip_starting_at(struct holder *holder, const emberq_message *message,
                            struct grip **grip)
{
    struct record record;

    *grip = find_grip(holder, message);
    if (!*grip)
        return -EINVAL;
    if (!grip_step(*grip, message, position_of(message->private_position), &record))
        return -EBADMSG;
    if ((*grip)->start != message->private_position &&
        !grip_split(holder, *grip, message->private_position, HOLDS_FOR_ALL))
        return -ENOBUFS;
    return 0;
}

/* Goes by the caller's copies: reading each record again would cost more than acquiring it did. */
static size_t count_neighbours(const struct grip *grip, const emberq_message *messages,
                               size_t count)
{
    size_t run = 1;

    for (; run < count; run++) {
        uint64_t next = messages[run - 1].private_position + position_span(messages[run - 1].size);

        if (messages[run].private_position != next ||
            messages[run].private_region != messages->private_region ||
            next - grip->start >= grip->end - grip->start)
            break;
    }
    return run;
}

/* Settles the leading messages that are neighbours in one grip, and returns how many. */
static int settle_run(struct holder *holder, const emberq_message *messages, size_t count,
                      int verdict)
{
    struct grip *grip;
    struct record record;
    int error = grip_starting_at(holder, messages, &grip);

    if (error)
        return error;

    size_t run = count_neighbours(grip, messages, count);

    if (!grip_step(grip, &messages[run - 1], messages[run - 1].private_position, &record))
        return -EBADMSG;

    uint64_t end = record.next;

    if (verdict == EMBERQ_ACK) {
        grip_release(holder, grip, end);
        tally(&holder->seat->popped, run);
        return (int)run;
    }
    if (end != grip->end && !(grip = grip_split(holder, grip, end, HOLDS_FOR_ALL)))
        return -ENOBUFS;
    grip_hand_back(holder, grip, verdict);
    return (int)run;
}

void holder_ack_entries(struct holder *holder, const struct region *tray, const uint32_t *slots,
                        uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        store_release(&tray_entry(tray, slots[i])->owner, EMBERQ_OWNER_NONE); /* [owner] */
        STEP(entry_settled);
    }
    count_entries(holder, tray->index, -(int)count);
    tally(&holder->seat->popped, count);

    /* The stream cannot end while this seat has other entries. */
    if (!holder->entries)
        wake_if_sealed(holder->view);
}

void holder_settle_entry(struct holder *holder, const struct region *tray, uint64_t slot,
                         int verdict)
{
    uint64_t *owner = &tray_entry(tray, slot)->owner;

    if (verdict == EMBERQ_ACK) {
        holder_ack_entries(holder, tray, &(uint32_t){slot}, 1);
        return;
    }
    store_release(owner, orphan_word(owner_earlier(load_relaxed(owner)), verdict)); /* [owner] */
    STEP(entry_settled);
    count_entries(holder, tray->index, -1);
}

int holder_settle(struct holder *holder, const emberq_message *messages, size_t count, int verdict)
{
    for (size_t done = 0; done < count;) {
        const emberq_message *message = &messages[done];

        if (message->private_region < EMBERQ_RINGS) {
            int run = settle_run(holder, message, count - done, verdict);

            if (run < 0)
                return run;
            done += run;
            continue;
        }
        if (!holder_has(holder, message))
            return -EINVAL;
        holder_settle_entry(holder, holder->view->regions[message->private_region],
                            message->private_position, verdict);
        if (GUARD(return_is_announced) && verdict != EMBERQ_ACK)
            view_announce(holder->view);
        done++;
    }
    return 0;
}

static void commit_to_tray(struct holder *holder, struct tray *tray, uint64_t from,
                           uint64_t from_start)
{
    move_run(holder->view, holder->seat,
             &(struct emberq_move){
                 .from = from,
                 .from_start = from_start,
                 .to = move_place(tray->region->index, 0),
                 .to_value = tray->next_ticket,
             });
}

static int move_entry(struct holder *holder, struct tray *tray, emberq_message *message)
{
    struct emberq_entry *entry = find_entry(holder, message);
    uint64_t from = move_place(message->private_region, (uint32_t)message->private_position);

    if (!entry)
        return -EINVAL;
    if (!tray_stage(tray, message, 1, owner_word(holder->who, message->deliveries - 1)))
        return 0;
    commit_to_tray(holder, tray, from, 0);
    store_release(&entry->owner, EMBERQ_OWNER_NONE);
    count_entries(holder, from >> 32, -1);
    count_entries(holder, tray->region->index, 1);
    return 1;
}

/* The messages are known to be the grip's first. */
static int move_records(struct holder *holder, struct tray *tray, struct grip *grip,
                        emberq_message *messages, size_t count)
{
    uint64_t end = messages[count - 1].private_position + position_span(messages[count - 1].size);
    size_t moved = tray_stage(tray, messages, count, owner_word(holder->who, grip->earlier));

    if (!moved)
        return 0;
    if (moved < count)
        end = messages[moved].private_position;
    commit_to_tray(holder, tray, move_place(0, grip->hold), end);
    count_entries(holder, tray->region->index, (int)moved);
    grip_release(holder, grip, end);
    return (int)moved;
}

int holder_move(struct holder *holder, struct tray *tray, emberq_message *messages, size_t count)
{
    struct grip *grip;
    struct record record;
    int error = grip_starting_at(holder, messages, &grip);
    size_t run = 0;

    if (error)
        return error;

    uint64_t end = grip->start;

    for (; run < count && grip_step(grip, &messages[run], end, &record); run++) {
        messages[run].data = ring_payload(grip->ring, end);
        messages[run].size = record.size;
        end = record.next;
    }
    return run ? move_records(holder, tray, grip, messages, run) : 0;
}

int holder_move_taken(struct holder *holder, struct tray *tray, emberq_message *messages,
                      size_t count)
{
    if (messages->private_region >= EMBERQ_RINGS)
        return move_entry(holder, tray, messages);
    return move_records(holder, tray, find_grip(holder, messages), messages, count);
}

static void hand_back_entries(struct holder *holder, const struct region *tray)
{
    for (uint64_t slot = 0; holder->entries && slot < tray->key; slot++)
        if (owner_who(load_relaxed(&tray_entry(tray, slot)->owner)) == holder->who)
            holder_settle_entry(holder, tray, slot, EMBERQ_NACK);
}

void holder_leave(struct holder *holder)
{
    if (holder->entries) {
        for (uint32_t index = EMBERQ_RINGS; index < EMBERQ_REGIONS; index++)
            if (holder->view->regions[index])
                hand_back_entries(holder, holder->view->regions[index]);
        view_announce(holder->view);
    }
    while (holder->grip_count)
        grip_hand_back(holder, &holder->grips[0], EMBERQ_NACK);
    if (holder->spare)
        store_release(&hold_at(holder, holder->spare)->owner, EMBERQ_OWNER_NONE);
    holder->spare = 0;
}
