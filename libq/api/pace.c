#include "api/pace.h"

#include "common/clock.h"

enum heuristic {
    OWN_AHEAD = 1,
    TAKE_OVER,
    COPY_FIRST,
    LOOK_AHEAD,
    STRIDE,
    LULL,
    KEEP_DISTANCE,
    TRUCE,
    GIVE_WAY,
    SPIN,
    SPIN_LESS,
};

#ifndef PACE_WITHOUT
#define PACE_WITHOUT 0
#endif
#define USES(heuristic) ((heuristic) != PACE_WITHOUT)

#define OWN_AHEAD_BYTES 1024
#define STREAK_TO_TAKE_OVER 16
#define COPY_FIRST_MAX 4096

#define LULL_FOR_EACH_NS 250
#define LULL_MAX_NS 30000
#define MEETINGS_APART_NS 5000

#define TOO_CLOSE EMBERQ_POSITION(16 << 10)
#define SIGN_OF_LIFE_NS 1000
#define STREAK_TO_LOOK 64
#define TRUCE_MAX 1024 /* lulls */

#define SPIN_NS 30000 /* about what a sleep and a wake would cost */

#define FIRST_NAP_NS 100000
#define NAP_WITH_PORT_NS 1800000 /* the most that a kernel's message waits for a sleeper */
#define NAP_UNWOKEN_NS 20000000
#define NAP_MAX_NS 250000000

#define FIRST_TURN_NS 2000000

static void pause_until(int64_t time)
{
    while (monotonic_ns() < time)
        cpu_relax();
}

/*
 * Looking at a queue takes cache lines from the other side, so one who keeps catching up with it
 * slows it down many times over. A lull leaves it alone for about an eighth of the time that it
 * needs for a whole ring. `lent` is the size of messages that are not copied, or 0.
 */
static int64_t lull(const struct file *file, size_t lent)
{
    uint64_t size = file->host.size;

    return (int64_t)lesser(lent && lent < size ? 2 * size / EMBERQ_SPAN(lent) : size / 32,
                           LULL_MAX_NS);
}

/* Two who work flat out on the same cache lines are far faster taking turns. */
static void give_way(struct pace *pace, int64_t lull_ns)
{
    if (!USES(GIVE_WAY) || pace->is_busy)
        return;

    int64_t now = monotonic_ns();

    if (now - pace->met_at < MEETINGS_APART_NS)
        pause_until(now + lull_ns);
    pace->met_at = now;
}

void pace_init(struct pace *pace, struct writer *writer, struct reader *reader, bool is_busy)
{
    pace->is_busy = is_busy;
    writer->path->ahead = USES(OWN_AHEAD) ? OWN_AHEAD_BYTES : 0;
    reader->habits = (struct habits){
        .unwatched_until = reader->path->head,
        .copy_first_max = USES(COPY_FIRST) ? COPY_FIRST_MAX : EMBERQ_SHORT_MESSAGE,
        .looks_ahead = USES(LOOK_AHEAD),
        .strides = USES(STRIDE),
    };
}

static uint64_t backlog(const struct reader *reader)
{
    return position_of(load_relaxed(&reader->file->host.counters->tail)) - reader->path->head;
}

/* Uses up one of the lulls that a truce has called off, if there is one. */
static bool is_in_truce(struct pace *pace)
{
    bool is_in = pace->lulls_to_skip;

    pace->lulls_to_skip -= is_in;
    return is_in;
}

/*
 * A reader's lull. Writers that stand still at its end may be waiting for an answer, so each such
 * lull in a row calls off twice as many. A port's `tail` is not to be seen.
 */
static void take_lull(struct pace *pace, const struct reader *reader, int64_t lull_ns)
{
    pause_until(monotonic_ns() + lull_ns);
    if (!USES(TRUCE) || reader->sources.ring_count > 1)
        return;

    uint64_t before = backlog(reader);

    pause_until(monotonic_ns() + SIGN_OF_LIFE_NS);
    pace->truce = backlog(reader) != before ? 0 : lesser(2 * pace->truce + 1, TRUCE_MAX);
    pace->lulls_to_skip = pace->truce;
}

/*
 * A reader can also follow a few messages behind the writer, and slow both down so much that it
 * never catches up. This lets the writer get away, and returns the backlog if it has looked.
 */
static uint64_t keep_distance(struct pace *pace, const struct reader *reader)
{
    if (!USES(KEEP_DISTANCE) || pace->is_busy || reader->path->streak < STREAK_TO_LOOK ||
        is_in_truce(pace))
        return 0;

    uint64_t distance = backlog(reader);

    if (distance && distance < TOO_CLOSE) { /* with none, the wait has a lull of its own */
        take_lull(pace, reader, lull(reader->file, 0));
        distance = backlog(reader);
    }
    return lesser(distance, EMBERQ_POSITION(reader->file->host.size));
}

/* A message that comes by itself is on a line that the producer is about to write to again. */
void pace_before_pop(struct pace *pace, struct reader *reader, bool may_wait)
{
    if (!reader_is_at_head(reader)) {
        reader->path->streak = 0;
        if (may_wait)
            give_way(pace, lull(reader->file, 0));
    }
    if (!position_before(reader->path->head, reader->habits.unwatched_until)) {
        uint64_t known = may_wait ? keep_distance(pace, reader) : 0;

        reader->habits.unwatched_until =
            reader->path->head + (known < TOO_CLOSE ? TOO_CLOSE : known);
    }
    reader->habits.takes_over = USES(TAKE_OVER) && reader->path->streak >= STREAK_TO_TAKE_OVER;
}

/* One short message is too little to be worth a hold. */
void pace_before_take(struct reader *reader, const struct want *want)
{
    bool is_short = want->exact <= EMBERQ_SHORT_MESSAGE;

    reader->habits.takes_over =
        USES(TAKE_OVER) &&
        (is_short ? want->count > 1 : reader->path->streak >= STREAK_TO_TAKE_OVER);
}

void pace_note_take(struct pace *pace, struct reader *reader, const struct want *want, int count)
{
    reader->path->streak += reader->path->streak ? count : 1; /* one batch is no streak */
    pace->lent = want->messages && want->count == 1 ? want->messages->size : 0;
}

void pace_note_empty(struct reader *reader)
{
    reader->path->streak = 0;
    reader->habits.takes_over = false;
}

/* The lull grows with the streak, so that a message that comes by itself meets none. */
int64_t pace_before_wait(struct pace *pace, struct reader *reader, int64_t timeout_ns)
{
    uint64_t streak = reader->path->streak;

    pace_note_empty(reader);
    if (header_takes_calls(&reader->file->header)) /* its writers are waiting for answers */
        return timeout_ns;
    if (!USES(LULL) || streak < 2 || pace->is_busy || !pace_spin(pace) || is_in_truce(pace))
        return timeout_ns;

    int64_t length = (int64_t)lesser(streak * LULL_FOR_EACH_NS, lull(reader->file, pace->lent));

    if (timeout_ns > 0 && timeout_ns <= length + SIGN_OF_LIFE_NS)
        return timeout_ns;
    take_lull(pace, reader, length);
    return timeout_ns > 0 ? timeout_ns - length : timeout_ns;
}

/* A writer that is at the readers' heels is in their way, as it is in a rival's. */
void pace_before_push(struct pace *pace, struct writer *writer, size_t lent, bool may_wait)
{
    uint64_t size = writer->file->host.size;

    if (may_wait && (writer->has_lost || writer->room < size / 32))
        give_way(pace, lull(writer->file, lent));
    writer->has_lost = false;
    writer->room = size;
}

/*
 * Spinning is wasted while the other side is slow or needs this core. After a few misses only every
 * so many waits spin, ever fewer, to notice when that changes.
 */
int64_t pace_spin(const struct pace *pace)
{
    uint32_t misses = USES(SPIN_LESS) ? pace->misses : 0;

    return USES(SPIN) && (misses < 4 || is_power_of_two(misses) || misses % 256 == 0) ? SPIN_NS : 0;
}

void pace_note_spin(struct pace *pace, bool was_enough)
{
    pace->misses = was_enough ? 0 : pace->misses + 1;
}

/* A wake is missed only at the start of a sleep, when naps are still short. */
int64_t pace_nap(enum wake wake, int64_t last, uint32_t crowd)
{
    if (wake == WAKE_CERTAIN)
        return -1;

    /* However long the line is, it soon wakes about as often in all. */
    if (wake == WAKE_IN_LINE || (wake == WAKE_LIKELY_IN_LINE && last > 0))
        return last < NAP_MAX_NS ? NAP_MAX_NS
                                 : (int64_t)lesser(2 * last, NAP_MAX_NS * (1 + crowd / 16ULL));
    if (last <= 0)
        return FIRST_NAP_NS;
    if (wake == WAKE_LIKELY)
        return (int64_t)lesser(2 * last, NAP_MAX_NS);
    return (int64_t)lesser(2 * last, wake == WAKE_IMPOSSIBLE ? NAP_WITH_PORT_NS : NAP_UNWOKEN_NS);
}

static void begin_spell(struct patience *patience, const struct writer *writer, int64_t now,
                        int64_t length, bool wants_turn)
{
    *patience = (struct patience){length, now + length, writer->path->tail, writer->path->limit,
                                  wants_turn};
}

/*
 * A push takes the turn once smaller ones have used as much room as it needs; among equals, the
 * line is fair enough. It keeps the turn while room is being made. Otherwise it stands back for as
 * long again, since the readers may be waiting for a smaller push. Each turn is more patient than
 * the last, so that slow readers too get to make enough room.
 */
int64_t pace_turn(struct patience *patience, const struct writer *writer, size_t size)
{
    int64_t now = monotonic_ns();
    bool room_was_made = writer->path->limit != patience->limit;
    bool was_overtaken =
        room_was_made && writer->path->tail - patience->tail >= position_span(size);
    bool is_due = now >= patience->until;
    int64_t length = patience->length;

    if (!length)
        begin_spell(patience, writer, now, FIRST_TURN_NS, false);
    else if (patience->wants_turn && (room_was_made || is_due))
        begin_spell(patience, writer, now, length, room_was_made);
    else if (is_due && was_overtaken && writer_meets_smaller(writer, size))
        begin_spell(patience, writer, now, (int64_t)lesser(2 * length, TURN_MAX_NS), true);
    return patience->wants_turn ? patience->until : 0;
}
