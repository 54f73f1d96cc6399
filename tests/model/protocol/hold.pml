/* libq/core/hold.c: whether a claim won, and what holds pin. Hold 0 stands for none. */
#define NONE 0
#define ORPHAN 15
#define EARLIER 16 /* in an owner word: there were earlier deliveries */
#define SPENT 32
#define who(owner) ((owner) & 15)

#define TRYING 1
#define WON 2
#define CLAIM(end, how) (4 * (end) + (how))
#define claim_end(claim) ((claim) / 4)
#define claim_phase(claim) ((claim) % 4)

#define HAS_MOVES (SPLITS || PARTS || TRAYS)

#if HOLDS
byte hold_owner[HOLDS + 1], hold_start[HOLDS + 1], hold_claim[HOLDS + 1];
#define is_hold(test, hold) ((hold) <= HOLDS && test((hold) % (HOLDS + 1)))
#define any_hold(test) (test(1) || is_hold(test, 2) || is_hold(test, 3) || is_hold(test, 4))
#else
#define any_hold(test) false
#endif

#define hold_is_free(hold) (hold_owner[hold] == NONE)
#define hold_is_orphan(hold) (who(hold_owner[hold]) == ORPHAN)
#define hold_is_used(hold) (hold_claim[hold] != 0)
#define hold_pins_freed(hold) (hold_claim[hold] && hold_start[hold] == freed)
#define ring_can_be_reclaimed (freed < head && !any_hold(hold_pins_freed))

#if TRAYS
#define ENTRIES (TRAYS * SLOTS)
byte entry_owner[ENTRIES], entry_ticket[ENTRIES], entry_body[ENTRIES];
byte committed[TRAYS] = SLOTS;
#define is_orphan_entry(entry) ((entry) < ENTRIES && who(entry_owner[(entry) % ENTRIES]) == ORPHAN)
#define any_orphan_entry \
    (is_orphan_entry(0) || is_orphan_entry(1) || is_orphan_entry(2) || is_orphan_entry(3))
#else
#define any_orphan_entry false
#endif

#if PORTS
#define ring_has_work \
    (phase == ABANDONED -> head < tail : phase != FREE && is_stamped_in(generation, head))
#else
#define ring_has_work is_stamped_in(0, head)
#endif
#define work_is_waiting (ring_has_work || any_hold(hold_is_orphan) || any_orphan_entry)

#if STORE_BUFFER
/* A producer buffers its lead stamp and the store behind it, a consumer the clearing of a hold. */
inline buffer_drain(seat)
{
    if
    :: buffered[seat] && seat < FIRST_PORT ->
        stamp[place_in(0, buffered[seat] - 1)] = LEAD(buffered[seat] - 1);
        pushing[seat] = 0
#if HOLDS
    :: buffered[seat] && seat >= FIRST_PORT -> hold_claim[buffered[seat]] = 0
#endif
    :: else
    fi;
    buffered[seat] = 0
}
#define claim_as_seen(hold) \
    (me >= FIRST_PORT && me < SEATS && buffered[me % SEATS] == hold -> 0 : hold_claim[hold])
#define hold_clear(hold) buffered[me] = hold
#else
#define claim_as_seen(hold) hold_claim[hold]
#define hold_clear(hold) hold_claim[hold] = 0
#endif

/* Its load only spares a swap that would fail. */
inline hold_mark_won()
{
    swap();
    when(hold_claim[seen_tag] == CLAIM(seen, TRYING), hold_claim[seen_tag] = CLAIM(seen, WON))
}

/* Sets `won`, and the range from `at` to `until`. */
inline hold_read(hold)
{
    load(); word = hold_claim[hold];
    if
    :: claim_phase(word) == TRYING ->
        load();
        if
        :: without(head_names_winner) -> when(head >= claim_end(word), word = word - TRYING + WON)
        :: else ->
            if
            :: head == claim_end(word) && head_tag == hold -> word = word - TRYING + WON
            :: else -> unless_off(claim_is_read_again, load(); word = hold_claim[hold])
            fi
        fi
    :: else
    fi;
    when(claim_phase(word) == WON, load(); at = hold_start[hold]; until = claim_end(word));
    won = (claim_phase(word) == WON && at < until);
    word = 0
}

inline lowest_in_use()
{
    if :: without(head_before_holds) -> low = 255 :: else -> load(); low = head fi;
#if HOLDS
    for (index : 1 .. HOLDS) {
        load();
        if
        :: claim_as_seen(index) ->
            load(); when(hold_start[index] >= known, low = min(low, hold_start[index]))
        :: else
        fi
    };
    index = 0;
#endif
    when(without(head_before_holds), load(); low = min(low, head))
}

/* Leaves `freed` in `known`. */
inline ring_reclaim()
{
    load(); known = freed;
    do
    ::
#if HAS_MOVES
        load(); version = moves;
        lowest_in_use();
        load(); found = (moves != version); version = 0;
        when(without(reclaim_counts_moves), found = false);
#else
        lowest_in_use();
        found = false;
#endif
        if
        :: !found && low <= known -> break
        :: !found && low > known ->
            swap();
            if :: freed == known -> freed = low; known = low; break :: else -> known = freed fi
        :: else -> found = false
        fi;
        low = 0
    od;
    low = 0
}

inline ring_released()
{
#if PORTS
#if STORE_BUFFER
    unless_off(fence_after_clear, swap());
#endif
    ring_reclaim();
    known = 0
#else
    skip
#endif
}
