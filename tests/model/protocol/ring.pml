/*
 * libq/core/ring.c. Every record takes one place, and its shape and payload are one word, `body`.
 * Each generation of a port ring has memory of its own, and `mapped` says which a process sees.
 */
#define LEAD(position) (2 * (position) + 2)
#define INNER(position) (2 * (position) + 3)
#define PAD 128 /* plus its span */

#define FREE 0
#define OPEN 1
#define CLOSED 2
#define ABANDONED 3

#if PORTS
#define GENERATIONS PORTS
byte phase, port_owner, generation, rings_made; /* the first three are the region's `state` */
#else
#define GENERATIONS 1
#define generation 0
#endif

byte stamp[GENERATIONS * SIZE];
byte body[GENERATIONS * SIZE];
byte tail, head, freed;
byte head_tag; /* in one word with `head` */
bit sealed;    /* in one word with the host's `tail` */
bit seal_counted;
byte pushing[SEATS]; /* a position plus 1, or 0 */

#define place_in(memory, position) ((memory) * SIZE + (position) % SIZE)
#define place(position) place_in(mapped, position)
#define is_stamped_in(memory, position) (stamp[place_in(memory, position)] / 2 == (position) + 1)
#define ring_is_stamped(position) is_stamped_in(mapped, position)
#define is_intact(position) (body[place(position)] == MESSAGE(position))

/* Sets `found`, and `word` to the body. */
inline ring_read(position)
{
    load(); found = ring_is_stamped(position);
    when(found, load(); word = body[place(position)])
}

/* Lowers `bound` to the first lead from `index` on. */
inline ring_find_lead(bound)
{
    do
    :: index < bound ->
        load();
        if
        :: stamp[place(index)] == LEAD(index) -> bound = index
        :: stamp[place(index)] == INNER(index) ->
            if :: without(only_leads_end_holes) -> bound = index :: else -> index++ fi
        :: else -> index++
        fi
    :: else -> break
    od;
    index = 0
}

/* Writes `count` records from `at`, all but the first stamp. */
inline write_batch()
{
    for (index : at .. at + count - 1) {
        store(); body[place(index)] = MESSAGE(index);
        when(index != at, store(); stamp[place(index)] = INNER(index))
    };
    index = 0
}

inline walk_begin(has_tail)
{
    when(has_tail, load(); limit = tail);
    load(); at = head;
    when(!(has_tail) || at + SIZE < limit, limit = at + SIZE)
}

/* Sets `found` and leaves `at` behind the message, or else at where the walk ended. */
inline walk_next(hops)
{
    found = false;
    do
    :: !found && at < limit ->
        ring_read(at);
        load();
        if
        :: at < head -> at = head; found = false
        :: at >= head && found ->
            if :: word > PAD -> at = at + word - PAD; found = false :: else -> at++ fi
        :: at >= head && !found && (hops) -> index = at; at = limit; ring_find_lead(at)
        :: else -> break
        fi;
        word = 0
    :: else -> break
    od
}
