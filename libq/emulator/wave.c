/*
 * A wave is a thread and its lanes are fibers. A lane runs until it needs the others, and hands
 * over to the next, so the lanes move in step from one wave operation to the following one.
 *
 * A lane that asks who is active stops at that site of the source. Once no lane can run, those at
 * the earliest site go on together. Lanes that have skipped a branch or left a loop are at a later
 * site, so the others catch up with them, as on a GPU. Unlike on some GPUs they are not held there
 * for ever: they go on when the others sleep, or have been preferred many times.
 *
 * In strict mode, lanes that a pop has served are parked until those that it has not served can go
 * no further alone. parting.c judges where these have gone.
 */
#include "emulator/wave.h"

#include <stdlib.h>
#include <time.h>

#include <emberq/detail/platform.h>

#include "emulator/fiber.h"
#include "emulator/mapped.h"
#include "emulator/parting.h"

#define MAX_PASSED_OVER 4096
#define LONGEST_SPIN_NS 2000
#define NANOSECONDS 1000000000UL

#define FOREACH_LANE(lane, wave, mask)                                                             \
    for (uint64_t rest = (mask); rest && ((lane) = &(wave)->lanes[__builtin_ctzl(rest)]);          \
         rest &= rest - 1)

enum meeting {
    BALLOT,
    MATCH,
    SHUFFLE
};

struct lane {
    uint64_t bit;
    uint64_t partners; /* in a meeting */
    uint64_t value;    /* what it brings: a value, a vote, a key or a time */
    uint64_t result;
    uint64_t site; /* where it last asked who is active */
    enum meeting kind;
    uint32_t source; /* of a shuffle */
    uint32_t passed_over;
    struct emberq_place place;
    struct fiber fiber;
};

struct wave {
    struct block *block;
    struct lane *running;
    struct fiber home;
    bool closing;

    /* Each live lane but the running one is in one of the other masks. */
    uint64_t live;
    uint64_t ready;
    uint64_t meeting;
    uint64_t at_site;
    uint64_t drowsy; /* its value is a duration */
    uint64_t asleep; /* its value is a deadline */
    uint64_t at_barrier;
    uint64_t parked;

    struct parting parting;
    struct lane lanes[MAX_WIDTH];
};

static _Thread_local struct wave *this_wave;

emberq_u64 emberq_host_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

/* It never yields instead: on a busy machine, each yield would cost a whole time slice. */
static void thread_sleep(uint64_t nanoseconds)
{
    struct timespec span = {(time_t)(nanoseconds / NANOSECONDS), (long)(nanoseconds % NANOSECONDS)};

    if (nanoseconds > LONGEST_SPIN_NS) {
        nanosleep(&span, NULL);
        return;
    }
    for (uint64_t end = emberq_host_clock() + nanoseconds; emberq_host_clock() < end;) {
    }
}

/* Ends the kernel as a GPU's trap would. The lanes' stacks are dropped where they stand. */
static _Noreturn void wave_fault(struct wave *wave, const char *fault)
{
    grid_fail(wave->block->grid, fault);
    fiber_release(&wave->live);
    fiber_exit(&wave->running->fiber, &wave->home);
}

static uint64_t wave_lanes_with(struct wave *wave, uint64_t lanes, uint64_t value)
{
    uint64_t found = 0;
    struct lane *lane;

    FOREACH_LANE (lane, wave, lanes)
        found |= lane->value == value ? lane->bit : 0;
    return found;
}

/* Completes the meeting of `first`, if all of its partners that still live are in it. */
static void wave_try_meeting(struct wave *wave, const struct lane *first)
{
    uint64_t present = first->partners & wave->live;
    uint64_t votes = 0;
    struct lane *lane;

    if (present & ~wave->meeting)
        return;
    FOREACH_LANE (lane, wave, present) {
        if (lane->partners != first->partners || lane->kind != first->kind)
            return;
        votes |= lane->value ? lane->bit : 0;
    }
    FOREACH_LANE (lane, wave, present) {
        if (lane->kind == BALLOT)
            lane->result = votes;
        else if (lane->kind == MATCH)
            lane->result = wave_lanes_with(wave, present, lane->value);
        else if (present >> lane->source & 1)
            lane->result = wave->lanes[lane->source].value;
        else
            wave_fault(wave, "a shuffle read from a lane that takes no part in it");
    }
    parting_meet(&wave->parting, first->partners);
    wave->meeting &= ~present;
    wave->ready |= present;
}

static void wave_release_site(struct wave *wave, uint64_t candidates)
{
    uint64_t site = INT64_MAX;
    struct lane *lane;

    FOREACH_LANE (lane, wave, candidates) {
        if (++lane->passed_over > MAX_PASSED_OVER) {
            parting_forget(&wave->parting);
            site = lane->value;
            break;
        }
        if ((int64_t)lane->value < (int64_t)site)
            site = lane->value;
    }

    uint64_t together = wave_lanes_with(wave, candidates, site);

    FOREACH_LANE (lane, wave, together)
        lane->result = together;
    parting_meet(&wave->parting, together);
    wave->at_site &= ~together;
    wave->ready |= together;
}

/* Wakes the sleepers that are due. If `idle`, it first sleeps until one is. */
static void wave_wake(struct wave *wave, bool idle)
{
    uint64_t now = emberq_host_clock();
    uint64_t earliest = UINT64_MAX;
    struct lane *lane;

    FOREACH_LANE (lane, wave, wave->drowsy)
        lane->value += now;
    wave->asleep |= wave->drowsy;
    wave->drowsy = 0;

    FOREACH_LANE (lane, wave, wave->asleep)
        earliest = lane->value < earliest ? lane->value : earliest;
    if (idle && earliest > now) {
        thread_sleep(earliest - now);
        now = earliest;
    }
    FOREACH_LANE (lane, wave, wave->asleep)
        wave->ready |= lane->value <= now ? lane->bit : 0;
    wave->asleep &= ~wave->ready;
}

/* Finds lanes that can run, when all the live ones have stopped. */
static void wave_unblock(struct wave *wave)
{
    struct lane *lane;

    /* A lane that has ended may have been the last that a meeting waited for. */
    FOREACH_LANE (lane, wave, wave->meeting)
        wave_try_meeting(wave, lane);
    if (wave->ready)
        return;

    uint64_t sleepers = wave->drowsy | wave->asleep;
    uint64_t held = parting_held(&wave->parting, sleepers);
    uint64_t at_site = wave->at_site & ~held;

    wave->ready = wave->parked & ~held;
    wave->parked &= held;
    if (wave->ready)
        return;

    if (sleepers)
        wave_wake(wave, !at_site);
    if (at_site)
        wave_release_site(wave, at_site);
    if (wave->ready)
        return;

    if (wave->at_barrier != wave->live)
        wave_fault(wave, "lanes wait in a ballot, shuffle or sync that the rest of its mask never "
                         "reaches; pass the mask from emberq_wave_active()");
    fiber_acquire(&wave->at_barrier);
    block_barrier(wave->block);
    fiber_release(&wave->at_barrier);
    parting_forget(&wave->parting);
    wave->ready = wave->at_barrier;
    wave->at_barrier = 0;
}

static struct fiber *wave_pick(struct wave *wave)
{
    if (!wave->live)
        return &wave->home;
    if (!wave->ready)
        wave_unblock(wave);
    wave->running = &wave->lanes[__builtin_ctzl(wave->ready)];
    wave->ready &= wave->ready - 1;
    return &wave->running->fiber;
}

/* Lets others run until the running lane is ready again, and returns its result. */
static uint64_t wave_yield(struct wave *wave)
{
    struct lane *self = wave->running;

    if (wave->live && grid_has_failed(wave->block->grid))
        wave_fault(wave, NULL);

    struct fiber *next = wave_pick(wave);

    if (next != &self->fiber)
        fiber_switch(&self->fiber, next);
    return self->result;
}

static uint64_t wave_stop_in(struct wave *wave, uint64_t *mask, uint64_t value)
{
    wave->running->value = value;
    wave->running->passed_over = 0;
    *mask |= wave->running->bit;
    return wave_yield(wave);
}

static uint64_t wave_meet(struct wave *wave, uint64_t partners, uint64_t value, enum meeting kind)
{
    struct lane *self = wave->running;

    if (!(partners & self->bit))
        wave_fault(wave, "a lane is missing from the mask of its own ballot, shuffle or sync");
    self->partners = partners;
    self->value = value;
    self->kind = kind;
    wave->meeting |= self->bit;
    wave_try_meeting(wave, self);
    return wave_yield(wave);
}

static void lane_main(void)
{
    struct wave *wave = this_wave;
    struct lane *self = wave->running;
    const struct grid *grid = wave->block->grid;

    while (!wave->closing) {
        fiber_acquire(&wave->home);
        grid->kernel(grid->argument);
        fiber_release(&wave->live);
        wave->live &= ~self->bit;
        wave_yield(wave);
    }
    fiber_exit(&self->fiber, &wave->home);
}

/* Returns the lanes that the wave has in each block, or 0 if there is no memory for them. */
static uint64_t wave_create_lanes(struct wave *wave, uint32_t number)
{
    const struct grid *grid = wave->block->grid;
    uint32_t first = number * grid->width;
    uint64_t all = 0;

    for (uint32_t i = 0; i < grid->width && first + i < grid->threads; i++) {
        struct lane *lane = &wave->lanes[i];

        if (!fiber_create(&lane->fiber, lane_main, i))
            return 0;
        lane->bit = 1UL << i;
        lane->place =
            (struct emberq_place){i, grid->width, first + i, grid->threads, 0, grid->blocks};
        all |= lane->bit;
    }
    return all;
}

void wave_serve(struct block *block, uint32_t number)
{
    struct wave wave = {.block = block};
    uint64_t all = wave_create_lanes(&wave, number);
    struct lane *lane;

    if (!all)
        grid_fail(block->grid, "no memory for the lanes' stacks; lower EMBERQ_HOST_WAVES");
    fiber_adopt(&wave.home);
    this_wave = &wave;
    for (uint32_t index; block_next(block, &index);) {
        FOREACH_LANE (lane, &wave, all)
            lane->place.block = index;
        wave.live = wave.ready = all;
        parting_forget(&wave.parting);
        fiber_release(&wave.home);
        fiber_switch(&wave.home, wave_pick(&wave));
        fiber_acquire(&wave.live);
    }

    wave.closing = true;
    FOREACH_LANE (lane, &wave, wave.live ? 0 : all) {
        wave.running = lane;
        fiber_switch(&wave.home, &lane->fiber);
    }
    this_wave = NULL;
    for (int i = 0; i < MAX_WIDTH; i++)
        fiber_destroy(&wave.lanes[i].fiber);
}

const struct emberq_place *emberq_host_place(void)
{
    static const struct emberq_place alone = {.width = 1, .threads = 1, .blocks = 1};

    return this_wave ? &this_wave->running->place : &alone;
}

int emberq_host_is_private(const void *address)
{
    const struct fiber *fiber = this_wave ? &this_wave->running->fiber : NULL;

    return fiber && (uintptr_t)address - (uintptr_t)fiber->stack < fiber->stack_size;
}

emberq_u64 emberq_host_active(emberq_u64 site)
{
    struct wave *wave = this_wave;

    if (!wave)
        return 1;

    const char *hang = parting_arrive(&wave->parting, wave->running->place.lane, site);

    if (hang)
        wave_fault(wave, hang);
    wave->running->site = site;
    return wave_stop_in(wave, &wave->at_site, site);
}

emberq_u64 emberq_host_ballot(emberq_u64 lanes, int vote)
{
    return this_wave ? wave_meet(this_wave, lanes, vote != 0, BALLOT) : vote != 0;
}

emberq_u64 emberq_host_match(emberq_u64 lanes, emberq_u64 key)
{
    return this_wave ? wave_meet(this_wave, lanes, key, MATCH) : 1;
}

emberq_u64 emberq_host_shuffle(emberq_u64 lanes, emberq_u64 value, emberq_u32 lane)
{
    if (!this_wave)
        return value;
    this_wave->running->source = lane % MAX_WIDTH;
    return wave_meet(this_wave, lanes, value, SHUFFLE);
}

void emberq_host_sync(emberq_u64 lanes)
{
    if (!this_wave)
        return;
    fiber_release(&this_wave->meeting);
    wave_meet(this_wave, lanes, 0, BALLOT);
    fiber_acquire(&this_wave->meeting);
}

void emberq_host_block_sync(void)
{
    if (!this_wave)
        return;
    fiber_release(&this_wave->at_barrier);
    wave_stop_in(this_wave, &this_wave->at_barrier, 0);
    fiber_acquire(&this_wave->at_barrier);
}

emberq_u64 emberq_host_block_share(emberq_u64 value)
{
    if (!this_wave)
        return value;
    if (this_wave->running->place.thread == 0)
        this_wave->block->offered = value;
    emberq_host_block_sync();
    return this_wave->block->shared;
}

void emberq_host_part(emberq_u64 lanes, int served)
{
    struct wave *wave = this_wave;

    if (!wave || !wave->block->grid->strict)
        return;

    const struct lane *self = wave->running;
    uint64_t unserved = wave_meet(wave, lanes, !served, BALLOT);

    if (!unserved || unserved == lanes)
        return;
    parting_begin(&wave->parting, self->place.lane, self->site, lanes, lanes & ~unserved);
    if (served)
        wave_stop_in(wave, &wave->parked, 0);
}

void emberq_host_sleep(emberq_u32 nanoseconds)
{
    if (this_wave)
        wave_stop_in(this_wave, &this_wave->drowsy, nanoseconds);
    else
        thread_sleep(nanoseconds);
}

void emberq_host_check_modify(const volatile void *word)
{
    if (this_wave && mapped_contains((uintptr_t)word))
        wave_fault(this_wave, "a kernel made a read-modify-write on mapped host memory, which is "
                              "not atomic across PCIe; keep that word in device memory");
}
