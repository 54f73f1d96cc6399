#include "core/recover.h"

#include <emberq/emberq.h>

#include "core/bell.h"
#include "core/hold.h"
#include "core/move.h"
#include "core/region.h"
#include "core/seal.h"
#include "core/step.h"

static uint64_t orphaned(uint64_t owner)
{
    return owner_word(EMBERQ_OWNER_ORPHAN,
                      GUARD(death_counts_as_delivery) ? one_more(owner_earlier(owner)) : 0);
}

/* The marks are not looked at: what a dead GPU finished may have been lost with it. */
static void recover_entries(const struct tray *tray, uint32_t seat)
{
    uint64_t committed = load_acquire(&tray->shared->committed); /* [committed] */

    for (uint64_t slot = 0; slot < tray->slots; slot++) {
        struct emberq_entry *entry = tray_entry(tray, slot);
        uint64_t owner = load_acquire(&entry->owner); /* [owner] */

        if (owner_who(owner) != seat)
            continue;

        uint64_t ticket = load_acquire(&entry->ticket); /* [entry] */
        bool real = ticket && (ticket < committed || !GUARD(entry_counts_once_committed)) &&
                    !(owner & EMBERQ_OWNER_SPENT);

        store_release(&entry->owner, real ? orphaned(owner) : EMBERQ_OWNER_NONE); /* [owner] */
        STEP(recover_entry);
    }
}

static void recover_holds(struct file *file, uint32_t seat)
{
    for (uint32_t index = 1; index < file_holds(file); index++) {
        struct emberq_hold *hold = &file->shared->holds[index];
        uint64_t owner = load_acquire(&hold->owner); /* [owner] */
        struct range range;

        if (owner_who(owner) != seat)
            continue;

        bool won = hold_read(file, index, &range);

        store_release(&hold->claim, /* [hold] */
                      won ? claim_word(range.ring, range.end, EMBERQ_CLAIM_WON) : 0);
        STEP(recover_hold_decided);
        store_release(&hold->owner, won ? orphaned(owner) : EMBERQ_OWNER_NONE); /* [owner] */
        STEP(recover_hold);
    }
}

/* Most seats that end are a producer's, or were closed in good order. They cost no search. */
static bool may_have_entries(const struct file *file, uint32_t seat)
{
    if (header_is_log(&file->header))
        return false;
    return seat == EMBERQ_DAEMON_SEAT || load_relaxed(&file->shared->seats[seat].role) & EMBERQ_POP;
}

int recover_holdings(struct file *file, uint32_t seat)
{
    struct emberq_seat *dead = &file->shared->seats[seat];
    bool may_move = !header_is_log(&file->header);
    int error = may_move && GUARD(noted_move_is_completed) ? move_resume(file, dead) : 0;

    for (uint32_t index = 1; !error && index < EMBERQ_REGIONS; index++) {
        struct region *region;

        if (!file_has_used(file, index))
            continue;
        error = file_region(file, index, &region);
        if (region && region->kind == REGION_TRAY && may_have_entries(file, seat))
            recover_entries(&region->tray, seat);
        if (region && region_phase(region->state) == EMBERQ_REGION_OPEN &&
            region_owner(region->state) == seat)
            region_inherit(region);
    }
    if (!error)
        recover_holds(file, seat);
    return error;
}

/* What the seats say about a position before `tail`. */
struct hole {
    uint64_t end;      /* the next announced position, or `tail` */
    bool is_announced; /* by any seat */
    bool is_contested; /* by one that is alive */
};

/*
 * Read `tail` before this and the stamps after it. Whoever reserved a place before that `tail` is
 * then either seen announcing it, or has stamped it [pushing].
 */
static struct hole read_announcements(const struct file *file, uint64_t position, uint64_t tail,
                                      const bool *alive)
{
    struct hole hole = {.end = tail};

    for (uint32_t seat = 1; seat < file_seats(file); seat++) {
        uint64_t pushing = load_seq_cst(&file->shared->seats[seat].pushing);
        uint64_t other = position_of(pushing);

        if (pushing && other == position) {
            hole.is_announced = true;
            hole.is_contested |= alive && alive[seat];
        } else if (GUARD(pad_ends_at_dead_announcement) && GUARD(pad_ends_at_live_announcement) &&
                   pushing && position_before(position, other) &&
                   position_before(other, hole.end)) {
            hole.end = other;
        }
    }
    return hole;
}

/* `head` last: once it has passed, the stamp's place may hold anything from a later lap. */
static bool is_unpublished(const struct ring *ring, uint64_t position)
{
    return !ring_is_stamped(ring, position) &&
           !(GUARD(old_announcement_is_distrusted) && ring_has_passed(ring, position));
}

bool recover_hole(struct file *file, uint32_t seat, const bool alive[EMBERQ_SEATS])
{
    const struct ring *ring = &file->host;
    uint64_t *pushing = &file->shared->seats[seat].pushing;
    uint64_t announced = load_acquire(pushing); /* [pushing] */
    uint64_t position = position_of(announced);
    uint64_t tail = position_of(load_seq_cst(&ring->counters->tail));

    if (announced && position_before(position, tail)) {
        struct hole hole = read_announcements(file, position, tail, alive);

        STEP(recover_announcements_read);
        if (is_unpublished(ring, position)) {
            STEP(recover_stamp_read);
            if (!GUARD(announcements_before_stamps))
                hole = read_announcements(file, position, tail, alive);
            if (GUARD(contested_hole_waits) && hole.is_contested)
                return false;

            uint64_t end = ring_find_lead(ring, position + POSITION_STEP, hole.end);

            ring_shape(ring, position, EMBERQ_PAD, end - position);
            STEP(recover_pad_shaped);
            ring_stamp_lead(ring, position);
            STEP(recover_padded);
        }
    }
    store_release(pushing, 0); /* [pushing] */
    return true;
}

int recover_loose_ends(struct file *file, uint32_t seat)
{
    if (GUARD(recovery_completes_seal))
        seal_complete(file);
    for (uint32_t index = 1; index < file_rings(file); index++) {
        const struct ring *ring;
        int error = file_ring(file, index, &ring);

        if (error)
            return error;
        if (GUARD(recovery_reclaims) && ring)
            ring_released(file, ring);
    }
    if (GUARD(recovery_wakes))
        file_announce(file, may_have_entries(file, seat) ? CHANGE_ANYWHERE : CHANGE_NOTED);
    bell_wake_next(&file->shared->writable);
    return 0;
}

bool host_ring_is_broken(struct file *file)
{
    /* All three only rise, so read in this order they compare as they do at any one time. */
    const struct ring *ring = &file->host;
    uint64_t freed = load_seq_cst(&ring->counters->freed);
    uint64_t head = position_of(load_seq_cst(&ring->counters->head));
    uint64_t tail = position_of(load_seq_cst(&ring->counters->tail));
    uint64_t limit = load_seq_cst(&ring->counters->freed) + EMBERQ_POSITION(ring->size);
    struct record record;

    if (position_before(head, freed) || position_before(tail, head) || position_before(limit, tail))
        return true;
    if (head == tail)
        return false;

    bool is_announced = read_announcements(file, head, tail, NULL).is_announced;
    enum record_kind kind = ring_read(ring, head, &record);

    return (kind == RECORD_BAD || (kind == RECORD_MISSING && !is_announced)) &&
           !ring_has_passed(ring, head);
}
