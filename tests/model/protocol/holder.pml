/*
 * libq/core/holder.c, for holds. A consumer works on one grip, and after a split has a second,
 * `front`, of one message.
 */
#define GRIPS byte spare, grip, grip_start, grip_end, earlier, front, front_start

byte returns_left = RETURNS;

/* Only for the design that copies what comes back to a ring of its own, here of one record. */
byte return_ring;

inline hold_orphan(hold, owner)
{
    when(without(orphans_stay_in_place), await(!return_ring); return_ring = hold);
    hold_owner[hold] = owner
}

inline take_if_free(hold)
{
    is_hold(hold_is_free, hold) -> spare = hold
}

/* Where holds are split, their order matters, and other seats may have had any of them. */
inline find_spare()
{
    swap();
#if SPLITS
    if :: take_if_free(1) :: take_if_free(2) :: take_if_free(3) :: take_if_free(4) :: else fi;
#else
    d_step {
        for (each : 1 .. HOLDS) { when(!spare && hold_is_free(each), spare = each) };
        each = 0
    };
#endif
    when(spare, hold_owner[spare] = me)
}

inline grip_add(hold, start, end)
{
    grip = hold; grip_start = start; grip_end = end;
    d_step {
        for (each : grip_start .. grip_end - 1) { ledger_deliver(each, is_intact(each), earlier) };
        each = 0
    }
}

inline grip_remove()
{
    grip = front; grip_start = front_start; grip_end = (front -> front_start + 1 : 0);
    front = 0; front_start = 0;
    when(!grip, earlier = 0)
}

/* Claims from `seen` to `until`. Sets `won`. */
inline holder_claim()
{
    won = true;
    if
    :: !spare ->
        await(any_hold(hold_is_free) || any_hold(hold_is_orphan));
        find_spare();
        won = (spare != 0);
        unless_off(hold_is_older_than_head,
                   load(); won = (won && head == seen && head_tag == seen_tag))
    :: else
    fi;
    if
    :: won ->
        store(); hold_start[spare] = seen;
        store(); hold_claim[spare] = CLAIM(until, TRYING);
        head_advance(spare);
        store();
        if
        :: won ->
            hold_claim[spare] = CLAIM(until, WON);
            grip_add(spare, seen, until);
            spare = 0
        :: else ->
            claim_clear(spare);
            forget();
            unless_off(loser_reclaims, ring_released())
        fi
    :: else
    fi
}

/* Lets go of the records before `until`, which the holder has been reading all along. */
inline grip_release(acknowledges)
{
    store();
    d_step {
        for (each : grip_start .. until - 1) {
            when(acknowledges, require(is_intact(each), TORN); ledger_acknowledge(each))
        };
        each = 0
    };
    if
    :: until != grip_end -> hold_start[grip] = until; grip_start = until
    :: else ->
        claim_clear(grip);
        when(return_ring == grip, return_ring = 0);
        when(!spare, spare = grip);

        /* A store that would change nothing is left out. */
        when(spare != grip || earlier, store(); hold_owner[grip] = (spare == grip -> me : NONE));
        grip_remove()
    fi;
    forget();
    ring_released()
}

inline grip_hand_back()
{
    store(); hold_orphan(grip, ORPHAN | EARLIER);
    d_step { for (each : grip_start .. grip_end - 1) { ledger_return(each) }; each = 0 };
    grip_remove();
    unless_off(return_is_announced, view_announce())
}

inline grip_split()
{
    when(!spare, find_spare());
    if
    :: spare ->
        front = spare; front_start = grip_start; spare = 0;
        when(earlier, store(); hold_owner[front] = me | EARLIER);
        store(); hold_start[front] = front_start;
        move_run(grip, front_start + 1, front, CLAIM(front_start + 1, WON));
        grip_start++
    :: else
    fi
}

/* Sets `won`. */
inline adopt(owner)
{
    swap(); won = (who(owner) == ORPHAN);
    when(won, earlier = owner & EARLIER; owner = me | earlier)
}

inline holder_adopt_hold(hold)
{
    adopt(hold_owner[hold]);
    when(won, hold_read(hold); require(won, PHANTOM); grip_add(hold, at, until))
}

inline holder_leave()
{
    store(); hold_owner[spare] = NONE; spare = 0
}
