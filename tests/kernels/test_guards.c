/*
 * The runs with which the model fails when a guard is taken out, replayed on the device code. Each
 * must have no error as the code stands, and the listed one with that guard switched off.
 */
#include "kernels/port_scene.h"

#define STATE(word) (&emberq_state_of(&port.gpu)->word)
#define LEVEL (&port.region->level)

/* Messages, by their first byte. */
enum {
    FIRST = 10,
    SECOND = 20,
    FILLER = 30
};

static void free_place(void)
{
    *LEVEL += EMBERQ_POSITION(RING);
}

static void offer(unsigned char message)
{
    tray_put(port, SMALL, message);
}

/* A part of the cell in the first ticket's slot. */
static struct emberq_chunk *first_cell(uint32_t plane)
{
    return cell_part(port, plane, 0);
}

static void recall_first(void)
{
    first_cell(EMBERQ_PLANE_HEADS)->low ^= ~0UL;
}

/* After the first ticket, uses all up to the one that has the same slot. */
static void lap_tray(void)
{
    for (uint32_t i = 1; i < SLOTS; i++) {
        struct emberq_chunk message;

        offer(FILLER);
        require(emberq_gpu_pop_value(port.gpu, &message, 0) == 0, ASTRAY);
    }
}

/* A wave that has seen the turn free, and is about to take it. */
static struct wave *before_turn(enum errand errand)
{
    return reach(start(errand), MODIFY, STATE(looks));
}

/* A wave that has the turn, and has yet to ask the host. */
static struct wave *before_look(enum errand errand)
{
    return reach(start(errand), LOAD, LEVEL);
}

/* A wave that has peeked, and is about to take the tickets. */
static struct wave *before_confirming(enum errand errand)
{
    return reach(start(errand), MODIFY, STATE(taken));
}

/* Credit for a ring */

static void two_leaders_bring_one_level(void)
{
    struct wave *slow = reach(start(PUSHES), MODIFY, STATE(granted));

    require(call(PUSHES) == 0, ASTRAY); /* it finds the turn overdue */
    require(finish(slow) == -EAGAIN, LOST);
}

static void two_leaders_see_one_credit(void)
{
    struct wave *slow = before_look(PUSHES);

    reach(slow, LOAD, STATE(credit));
    reach(slow, MODIFY, STATE(credit));
    require(call(PUSHES) == 0, ASTRAY);
    require(finish(slow) == -EAGAIN, LOST);
    free_place();
    require(call(PUSHES) == 0, WEDGED);
}

/* Tickets and cells */

static void a_held_slot_comes_round(void)
{
    offer(FIRST);
    require(call(ACQUIRES) == FIRST, ASTRAY);
    lap_tray();
    ++*LEVEL;
    require(call(POPS) == -EAGAIN, DUPLICATE);
}

/* A slot's second message is read while the cell's planes from `plane` on show the first. */
static void stale_from(uint32_t plane)
{
    struct emberq_chunk stale[EMBERQ_PLANE_SMALLEST];

    offer(FIRST);
    for (uint32_t i = plane; i < COUNT(stale); i++)
        stale[i] = *first_cell(i);
    require(call(POPS) == FIRST, ASTRAY);
    lap_tray();
    offer(SECOND);
    for (uint32_t i = plane; i < COUNT(stale); i++)
        *first_cell(i) = stale[i];
    require(call(POPS) == SECOND, DUPLICATE);
}

static void a_whole_cell_is_stale(void)
{
    stale_from(EMBERQ_PLANE_HEADS);
}

static void a_payload_is_stale(void)
{
    stale_from(EMBERQ_PLANE_CHUNKS);
}

static void a_delivery_count_is_stale(void)
{
    const struct emberq_entry *entry = entry_of(port, port.gpu.base);
    struct wave *wave = start(ACQUIRES);

    offer(FIRST);
    first_cell(EMBERQ_PLANE_HEADS)->high = EMBERQ_ABOUT(entry->size, 0, entry->offset);
    require(finish(wave) == FIRST, ASTRAY);
    require(wave->deliveries == (entry->owner >> 32) + 1, MISCOUNTED);
}

static void a_cell_is_damaged(void)
{
    offer(FIRST);
    first_cell(EMBERQ_PLANE_HEADS)->low ^= 1;
    require(call(POPS) == FIRST, WEDGED);
}

static void a_ticket_is_recalled(void)
{
    offer(FIRST);
    recall_first();
    require(call(POPS) == -EAGAIN, ASTRAY);
    require(mark_of(port, 0) == EMBERQ_MARK_RETURNED, WEDGED);
}

/* Peeks */

static void two_waves_peek_at_one_cell(void)
{
    offer(FIRST);

    struct wave *loser = before_confirming(POPS);

    offer(SECOND);
    require(call(POPS) == FIRST, ASTRAY);
    require(finish(loser) != FIRST, DUPLICATE);
    require(finish(loser) == SECOND, WEDGED);
}

static void the_loser_of_a_ticket_sees_its_recall(void)
{
    offer(FIRST);

    struct wave *winner = before_confirming(ACQUIRES);

    recall_first();
    offer(SECOND);

    struct wave *loser = before_confirming(POPS);

    require(finish(winner) == FIRST && finish(loser) == SECOND, ASTRAY);
    require(mark_of(port, 0) == EMBERQ_MARK_TAKEN, DUPLICATE);
}

static void a_peek_is_served_from_its_refill(void)
{
    offer(FIRST);
    require(call(POPS) == FIRST, ASTRAY);
    require(call(POPS) == -EAGAIN, PHANTOM);
}

static void a_peek_gains_nothing(void)
{
    offer(FIRST);
    offer(SECOND);
    require(call(POPS) == FIRST, ASTRAY);
    require(finish(start_lanes(POPS, 2)) == SECOND, ASTRAY); /* with credit for one, it peeks */
    require(call(POPS) == -EAGAIN, PHANTOM);
}

static void a_peek_gains_too_little(void)
{
    offer(FIRST);

    struct wave *holder = before_confirming(POPS);
    struct wave *pair = start_lanes(POPS, 2);

    offer(SECOND);
    end_round(pair);
    require(finish(holder) == FIRST, ASTRAY);
    require(finish(pair) == SECOND, WEDGED);
}

/* Misfits */

static void a_peek_meets_a_misfit(void)
{
    tray_put(port, SMALL + 1, FIRST);
    require(call(POPS) == -EMSGSIZE, ASTRAY);
    require(mark_of(port, 0) == NO_MARK, MISCOUNTED);
    require(call(ACQUIRES) == FIRST, WEDGED);
}

static void a_misfit_comes_after_the_look_at_the_sizes(void)
{
    struct wave *trusting = reach(start(POPS), LOAD, STATE(credit));

    tray_put(port, SMALL + 1, FIRST);
    require(call(POPS) == -EMSGSIZE && finish(trusting) == -EMSGSIZE, ASTRAY);
    require(mark_of(port, 0) == EMBERQ_MARK_NACK, WEDGED);
}

/* Acknowledgements */

static void cut_off_at_the_mark(enum errand errand)
{
    const emberq_u64 *marks = port.region->data + EMBERQ_TRAY_MARKS(SLOTS) / 8;

    offer(FIRST);

    struct wave *wave = reach(start(errand), STORE, &marks[port.gpu.base % SLOTS]);

    cut_off(wave);
    require((wave->buffers[0].low & 0xff) == FIRST, LOST);
}

static void a_pop_ends_at_its_mark(void)
{
    cut_off_at_the_mark(POPS);
}

static void a_value_s_pop_ends_at_its_mark(void)
{
    cut_off_at_the_mark(POPS_VALUE);
}

/* The message has no cell, and the feeder reuses the arena as soon as it may. */
static void reuse_the_arena(enum errand errand)
{
    char *arena = (char *)port.region->data + EMBERQ_TRAY_ARENA(SLOTS);
    struct wave *wave = start(errand);

    offer(FIRST);
    *first_cell(EMBERQ_PLANE_HEADS) = (struct emberq_chunk){0, 0};
    while (step(wave))
        if (mark_of(port, 0) == EMBERQ_MARK_ACK)
            memset(arena, FILLER, port.gpu.arena);
    require(finish(wave) == FIRST, TORN);
    require(mark_of(port, 0) == EMBERQ_MARK_ACK, WEDGED);
}

static void the_arena_is_reused_behind_a_pop(void)
{
    reuse_the_arena(POPS);
}

static void the_arena_is_reused_behind_a_value_s_pop(void)
{
    reuse_the_arena(POPS_VALUE);
}

static void the_arena_is_reused_behind_an_acquire(void)
{
    reuse_the_arena(ACQUIRES_AND_ACKS);
}

/* The turn to look */

static void two_waves_see_the_turn_free(void)
{
    struct wave *slow = before_turn(PUSHES);

    before_look(PUSHES);
    require(!try_to_reach(slow, LOAD, LEVEL), DUPLICATE);
}

/* While `asker` waits for a look, another wave takes the turn if it can. So `asker` only judges. */
static void judge_by_others(struct wave *asker)
{
    struct wave *other = start(asker->errand);

    if (asker->errand == PUSHES)
        end_round(other); /* a push's first round asks for no look */
    try_to_reach(other, LOAD, LEVEL);
    end_round(asker);
}

static void room_is_made_after_a_look(void)
{
    require(call(PUSHES) == 0, ASTRAY);

    struct wave *looker = reach(start(PUSHES), LOAD, &port.region->status);

    free_place();

    struct wave *asker = reach(start(PUSHES), LOAD, STATE(looks));

    end_round(asker);
    require(finish(looker) == -EAGAIN, ASTRAY);
    judge_by_others(asker);
    require(finish(asker) == 0, MISREPORTED);
}

static void a_look_s_news_is_on_its_way(void)
{
    struct wave *asker = before_turn(PUSHES);

    reach(start(PUSHES), MODIFY, STATE(granted));
    end_round(asker);
    judge_by_others(asker);
    require(finish(asker) == 0, MISREPORTED);
}

static void another_wave_holds_its_gain(void)
{
    offer(FIRST);
    offer(SECOND);

    struct wave *asker = before_turn(POPS);
    struct wave *holder = before_confirming(POPS);

    end_round(asker);
    judge_by_others(asker);
    require(finish(holder) == FIRST, ASTRAY);
    require(finish(asker) == SECOND, MISREPORTED);
}

static void another_wave_hears_of_the_stop(void)
{
    struct wave *asker = before_turn(POPS);

    port.region->status = ECANCELED;
    require(call(POPS) == -ECANCELED, ASTRAY);
    end_round(asker);
    judge_by_others(asker);
    require(asker->result == -ECANCELED, WEDGED);
}

static void a_look_finds_nothing(void)
{
    require(call(POPS) == -EAGAIN, ASTRAY);
    require(try_to_reach(start(POPS), LOAD, LEVEL), WEDGED);
}

static void a_wave_that_has_waited_gets_the_turn(void)
{
    struct wave *asker = before_turn(POPS);

    require(call(POPS) == -EAGAIN, ASTRAY);
    end_round(asker);
    require(try_to_reach(asker, LOAD, LEVEL) && finish(asker) == -EAGAIN, ASTRAY);
    require(try_to_reach(start(POPS), LOAD, LEVEL), WEDGED);
}

static void a_wave_is_cut_off_in_its_turn(void)
{
    cut_off(before_look(POPS));
    offer(FIRST);
    require(call(POPS) == FIRST, WEDGED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* The model's waves overwrite a record. Today's first wait for `granted`, here for ever. */
        REPLAY(refill_adds_its_gain, PUSH, two_leaders_bring_one_level, WEDGED),
        REPLAY(overdraft_is_undone, PUSH, two_leaders_see_one_credit, WEDGED),

        REPLAY(void_tickets_are_skipped, POP, a_held_slot_comes_round, DUPLICATE),
        REPLAY(check_names_ticket, POP, a_whole_cell_is_stale, DUPLICATE),
        REPLAY(check_covers_about, POP, a_delivery_count_is_stale, MISCOUNTED),
        REPLAY(check_covers_payload, POP, a_payload_is_stale, DUPLICATE),
        REPLAY(bad_cell_leads_to_entry, POP, a_cell_is_damaged, WEDGED),
        REPLAY(recalled_ticket_is_marked, POP, a_ticket_is_recalled, WEDGED),

        REPLAY(peek_is_confirmed, POP, two_waves_peek_at_one_cell, DUPLICATE),
        REPLAY(lost_peek_returns_credit, POP, two_waves_peek_at_one_cell, WEDGED),
        REPLAY(only_owner_returns, POP, the_loser_of_a_ticket_sees_its_recall, DUPLICATE),
        REPLAY(gain_pays_for_own_tickets, POP, a_peek_is_served_from_its_refill, PHANTOM),
        REPLAY(peek_takes_credit, POP, a_peek_gains_nothing, PHANTOM),
        REPLAY(failed_take_pays_gain, POP, a_peek_gains_too_little, WEDGED),

        /* The model refuses any misfit that it has taken. The code refuses only drawn ones. */
        REPLAY(peek_stops_at_misfit, POP, a_peek_meets_a_misfit, WEDGED),
        REPLAY(misfit_pays_gain, POP, a_peek_meets_a_misfit, WEDGED),
        REPLAY(drawn_misfit_is_refused, POP, a_misfit_comes_after_the_look_at_the_sizes, WEDGED),

        REPLAY(ack_follows_copy, POP, a_pop_ends_at_its_mark, LOST),
        REPLAY(ack_follows_copy, POP, a_value_s_pop_ends_at_its_mark, LOST),
        REPLAY(ack_follows_arena_read, POP, the_arena_is_reused_behind_a_pop, TORN),
        REPLAY(ack_follows_arena_read, POP, the_arena_is_reused_behind_a_value_s_pop, TORN),
        REPLAY(ack_follows_arena_read, POP, the_arena_is_reused_behind_an_acquire, TORN),

        REPLAY(turn_is_swapped, PUSH, two_waves_see_the_turn_free, DUPLICATE),
        REPLAY(look_begins_after_call, PUSH, room_is_made_after_a_look, MISREPORTED),
        REPLAY(look_ends_after_refill, PUSH, a_look_s_news_is_on_its_way, MISREPORTED),
        REPLAY(verdict_ignores_credit, POP, another_wave_holds_its_gain, MISREPORTED),
        REPLAY(look_shares_status, POP, another_wave_hears_of_the_stop, WEDGED),
        REPLAY(empty_look_ends, POP, a_look_finds_nothing, WEDGED),
        REPLAY(own_look_is_awaited, POP, a_wave_that_has_waited_gets_the_turn, WEDGED),
        REPLAY(overdue_turn_is_taken, POP, a_wave_is_cut_off_in_its_turn, WEDGED),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
