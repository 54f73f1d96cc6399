/* As test_guards.c, for the guards of <emberq/fifo.h>. Each FIFO here has four slots. */
#include "kernels/stage.h"

#include <emberq/detail/item.h>

#define emberq_item_write(...) (stage_before(COPY, NULL), emberq_item_write(__VA_ARGS__))
#define emberq_item_read(...) (stage_before(COPY, NULL), emberq_item_read(__VA_ARGS__))

#include "kernels/fifo_rig.h"

#define STATE(word) (&emberq_fifo_state_of(&fifo)->word)
#define ROOM STATE(push.claims)
#define ITEMS STATE(pop.claims)

enum item {
    FIRST = 1,
    SECOND,
    THIRD,
    FOURTH,
    OTHER
};

enum errand {
    PUSHES, /* at timeout 0 */
    POPS,   /* at timeout 0 */
    POLLS,
    WORKS
};

static emberq_fifo fifo;
static uint32_t next_item; /* for the wave that is starting */

/* The setting is the capacity. */
static void scene_open(uint32_t setting)
{
    fifo = rig_fifo(sizeof(uint32_t), setting);
    most_accesses = 1000; /* far more than any run needs */
}

/* An item says how many more its body pushes, and those push none. */
static int work(void)
{
    uint32_t item = 0;
    uint32_t leaf = 0;
    int result;

    EMBERQ_FIFO_FOR_EACH (fifo, &item, &result)
        for (; item > 0; item--)
            emberq_fifo_push(fifo, &leaf, EMBERQ_FOREVER);
    return result;
}

static int scene_call(struct wave *wave, struct emberq_chunk *buffer)
{
    uint32_t item = next_item;

    if (wave->errand == PUSHES)
        return emberq_fifo_push(fifo, &item, 0);
    if (wave->errand == WORKS)
        return work();
    return emberq_fifo_pop(fifo, buffer, wave->errand == POLLS ? EMBERQ_FOREVER : 0);
}

static void scene_close(void)
{
    emberq_u64 held = *STATE(push.tickets) - *STATE(pop.tickets);

    require((*ROOM & ~EMBERQ_FIFO_OVERFLOWED) == held && *ITEMS == 0 - held, LEAKED);
    rig_fifo_free(fifo);
}

static struct wave *start_push(uint32_t item)
{
    next_item = item;
    return start(PUSHES);
}

static void push(uint32_t item)
{
    require(finish(start_push(item)) == 0, ASTRAY);
}

/* Claims */

static void two_waves_see_the_last_item(void)
{
    push(FIRST);

    struct wave *slow = reach(start(POPS), MODIFY, ITEMS);

    require(call(POPS) == FIRST, ASTRAY);
    require(finish(slow) == -EAGAIN, WEDGED);
}

static void two_waves_see_the_last_room(void)
{
    struct wave *slow = reach(start_push(SECOND), MODIFY, ROOM);

    push(FIRST);
    require(finish(slow) == -EAGAIN, OVERFULL);
}

/* Stops a poller before it undoes a claim, if it makes one that fails in this round. */
static void overclaim(struct wave *poller)
{
    if (try_to_reach(poller, MODIFY, ITEMS))
        try_to_reach(poller, MODIFY, ITEMS);
}

static void two_pollers_take_turns_to_hide_an_item(void)
{
    struct wave *pollers[] = {start(POLLS), start(POLLS)};

    overclaim(pollers[0]);
    push(FIRST);
    for (int turn = 1; turn < 100; turn++) {
        overclaim(pollers[turn % 2]);
        end_round(pollers[1 - turn % 2]);
    }
    require(!is_calling(pollers[0]) || !is_calling(pollers[1]), ENDLESS);
    push(SECOND);
}

static void a_failed_claim_hides_an_item(void)
{
    push(FIRST);

    struct wave *loser = reach(start(POPS), MODIFY, ITEMS);

    require(call(POPS) == FIRST, ASTRAY);
    reach(loser, MODIFY, ITEMS);
    push(SECOND);
    require(call(POPS) == -EAGAIN, ASTRAY);
    require(finish(loser) == SECOND, MISREPORTED);
}

/* Turns */

static void a_push_is_overtaken_before_its_copy(void)
{
    struct wave *slow = reach(start_push(FIRST), COPY, NULL);

    push(SECOND);

    struct wave *popper = start(POPS);

    end_round(popper);
    require(finish(slow) == 0, ASTRAY);
    require(finish(popper) == FIRST, TORN);
}

static void a_pop_is_lapped_before_its_copy(void)
{
    for (uint32_t item = FIRST; item <= FOURTH; item++)
        push(item);

    struct wave *slow = reach(start(POPS), COPY, NULL);

    require(call(POPS) == SECOND, ASTRAY);
    end_round(start_push(OTHER));
    require(finish(slow) == FIRST, TORN);
}

/* One thread pushes four items in turn, and another pops twice. */
static void a_push_is_lapped_before_its_turn(void)
{
    struct wave *slow = reach(start_push(OTHER), LOAD, emberq_fifo_turn(&fifo, 0));

    for (uint32_t item = FIRST; item <= THIRD; item++)
        push(item);

    struct wave *popper = start(POPS);

    end_round(popper);
    require(call(POPS) == FIRST, ASTRAY); /* a third makes room */
    end_round(start_push(FOURTH));
    end_round(popper);
    require(finish(slow) == 0, ASTRAY);

    int earlier = finish(popper);

    require(call(POPS) == SECOND, ASTRAY);
    require(earlier != FOURTH, REORDERED);
}

static void the_only_push_pauses(void)
{
    struct wave *slow = reach(start_push(FIRST), COPY, NULL);
    struct wave *popper = start(POPS);

    end_round(popper);
    require(popper->result == -EAGAIN, STALLED);
    require(finish(slow) == 0, ASTRAY);
}

/* Work lists */

static void two_lanes_wait_for_one_item(void)
{
    push(1);
    require(finish(start_lanes(WORKS, 2)) == -EPIPE, WEDGED);
}

static void enter_beside(struct wave *busy)
{
    struct wave *late = start(WORKS);

    end_round(late);
    require(is_calling(late), PREMATURE);
    require(finish(busy) == -EPIPE && finish(late) == -EPIPE, WEDGED);
}

static void a_loop_begins_as_the_last_room_is_given_up(void)
{
    push(1);

    struct wave *busy = reach(start(WORKS), MODIFY, ROOM);

    step(busy);
    enter_beside(busy);
}

static void a_loop_begins_before_the_last_body_pushes(void)
{
    push(1);
    enter_beside(reach(reach(start(WORKS), MODIFY, ROOM), LOAD, ROOM));
}

static void a_body_pushes_more_than_fits(void)
{
    push(2);
    require(call(WORKS) == -ENOSPC, PREMATURE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        REPLAY(claim_is_checked, 1, two_waves_see_the_last_item, WEDGED),
        REPLAY(claim_is_checked, 1, two_waves_see_the_last_room, OVERFULL),
        REPLAY(claim_follows_look, 2, two_pollers_take_turns_to_hide_an_item, ENDLESS),
        REPLAY(undo_looks_again, 1, a_failed_claim_hides_an_item, MISREPORTED),

        REPLAY(turn_is_awaited, 4, a_push_is_overtaken_before_its_copy, TORN),
        REPLAY(turn_is_awaited, 4, a_pop_is_lapped_before_its_copy, TORN),
        REPLAY(turn_follows_copy, 4, a_push_is_overtaken_before_its_copy, TORN),
        REPLAY(turn_follows_copy, 4, a_pop_is_lapped_before_its_copy, TORN),
        REPLAY(turn_has_lap, 4, a_push_is_lapped_before_its_turn, REORDERED),
        REPLAY(offer_comes_last, 1, the_only_push_pauses, STALLED),

        REPLAY(pops_leave_together, 1, two_lanes_wait_for_one_item, WEDGED),
        REPLAY(item_becomes_body_at_once, 1, a_loop_begins_as_the_last_room_is_given_up, PREMATURE),
        REPLAY(body_outlasts_pushes, 1, a_loop_begins_before_the_last_body_pushes, PREMATURE),
        REPLAY(overflow_never_waits, 1, a_body_pushes_more_than_fits, WEDGED),
        REPLAY(overflow_ends_loops, 1, a_body_pushes_more_than_fits, PREMATURE),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
