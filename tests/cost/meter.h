/*
 * A host back end that counts what crosses the bus. Include it in place of <emberq/gpu.h>, and run
 * one wave at a time. It stands between the device code and the calls of platform.h.
 *
 * A lane waits once for each load from mapped memory, and for each system-scope release. Polls and
 * fetches up to an emberq_raw_arrive() share a wait. They read as rubbish until then, so code that
 * depends on one too early fails. Polls of one 32-byte sector do not share, as on an H200. Lanes
 * that meet have all waited as often as the slowest.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include <emberq/detail/platform.h>

#include "emulator/mapped.h"

#define METER_LANES 64
#define METER_BATCH 16
#define METER_TURNS 64

struct meter_load {
    void *to;
    const void *from;
    size_t size;
    bool is_poll;
};

struct meter_lane {
    unsigned waits;
    unsigned in_flight;
    unsigned turn; /* its stores of chunks so far */
    struct meter_load batch[METER_BATCH];
};

/* The lanes' n-th stores of a chunk are one instruction. */
struct meter_turn {
    uintptr_t lowest, highest;
    unsigned chunks;
};

static struct meter {
    struct meter_lane lanes[METER_LANES];
    struct meter_turn turns[METER_TURNS];
    unsigned loads, byte_loads, releases; /* of all the lanes */
} meter;

/* If it is set, what the host does while a lane's loads are on their way. */
static void (*meter_meanwhile)(void);

static struct meter_lane *meter_lane(void)
{
    return &meter.lanes[emberq_raw_place().lane];
}

static void meter_note_load(const volatile void *from, int bytes)
{
    if (mapped_contains((uintptr_t)from)) {
        meter_lane()->waits++;
        meter.loads++;
        meter.byte_loads += bytes == 1;
    }
}

static void meter_note_store(int order, int scope)
{
    if (order != EMBERQ_RELAXED && scope == EMBERQ_SCOPE_SYSTEM) {
        meter_lane()->waits++;
        meter.releases++;
    }
}

static void meter_note_chunk(const void *to)
{
    struct meter_turn *turn = &meter.turns[meter_lane()->turn++ % METER_TURNS];

    if (!turn->chunks++ || (uintptr_t)to < turn->lowest)
        turn->lowest = (uintptr_t)to;
    if ((uintptr_t)to > turn->highest)
        turn->highest = (uintptr_t)to;
}

static void meter_issue(void *to, const void *from, size_t size, bool is_poll)
{
    struct meter_lane *lane = meter_lane();

    memset(to, 0xa5, size);
    lane->batch[lane->in_flight++] = (struct meter_load){to, from, size, is_poll};
}

static void meter_arrive(void)
{
    struct meter_lane *lane = meter_lane();
    unsigned waits = 0;

    if (meter_meanwhile)
        meter_meanwhile();
    for (const struct meter_load *load = lane->batch; load < lane->batch + lane->in_flight;
         load++) {
        unsigned place = 1; /* in the line for its sector */

        memcpy(load->to, load->from, load->size);
        if (!mapped_contains((uintptr_t)load->from))
            continue;
        for (const struct meter_load *other = lane->batch; load->is_poll && other < load; other++)
            place += (uintptr_t)other->from / 32 == (uintptr_t)load->from / 32;
        waits = place > waits ? place : waits;
        meter.loads++;
    }
    lane->waits += waits;
    lane->in_flight = 0;
}

static unsigned meter_waits(emberq_u64 lanes)
{
    unsigned most = 0;

    for (int i = 0; i < METER_LANES; i++)
        if (lanes >> i & 1 && meter.lanes[i].waits > most)
            most = meter.lanes[i].waits;
    return most;
}

static emberq_u64 meter_meet(emberq_u64 lanes)
{
    emberq_raw_sync(lanes);

    unsigned most = meter_waits(lanes);

    emberq_raw_sync(lanes);
    meter_lane()->waits = most;
    return lanes;
}

#define emberq_raw_load(word, bytes, ...)                                                          \
    (meter_note_load(word, bytes), emberq_raw_load(word, bytes, __VA_ARGS__))
#define emberq_raw_read(from, bytes) (meter_note_load(from, bytes), emberq_raw_read(from, bytes))
#define emberq_raw_store(word, bytes, value, order, scope)                                         \
    (meter_note_store(order, scope), emberq_raw_store(word, bytes, value, order, scope))
#define emberq_raw_store_chunk(to, chunk) (meter_note_chunk(to), emberq_raw_store_chunk(to, chunk))

#define emberq_raw_poll(to, from) meter_issue(to, from, sizeof *(to), true)
#define emberq_raw_poll32 emberq_raw_poll
#define emberq_raw_poll_chunk emberq_raw_poll
#define emberq_raw_fetch(to, from) meter_issue(to, from, sizeof *(to), false)
#define emberq_raw_arrive meter_arrive

#define emberq_raw_ballot(lanes, vote) emberq_raw_ballot(meter_meet(lanes), vote)
#define emberq_raw_shuffle(lanes, ...) emberq_raw_shuffle(meter_meet(lanes), __VA_ARGS__)
#define emberq_raw_shuffle32(lanes, ...) emberq_raw_shuffle32(meter_meet(lanes), __VA_ARGS__)
#define emberq_raw_sync(lanes) emberq_raw_sync(meter_meet(lanes))

#include <emberq/gpu.h>
