#include "api/fairness.h"

#define MILLISECOND 1000000

/*
 * A word is 0, or the region's generation << 32 | beat << 16 | load + 1. The generation tells it
 * from one that an earlier tray left there. The beat moves on whenever the feeder has run in a new
 * millisecond, so that one that was merely late is soon counted again.
 */
#define LOAD_MASK 0xffff

static struct file *file_of(const struct fairness *fairness)
{
    return fairness->feed->reader->holdings.file;
}

static uint32_t own_load(const struct fairness *fairness)
{
    return fairness->feed->reader->holdings.entries;
}

static uint64_t own_popped(const struct fairness *fairness)
{
    return load_relaxed(&fairness->feed->reader->holdings.seat->popped);
}

/* Kernels poll this cache line, so it is written only for a change, and not by a port alone. */
static void publish(struct fairness *fairness, bool takes_part)
{
    const struct region *region = file_of(fairness)->regions[fairness->feed->filler->tray->index];
    uint64_t word = 0;

    if (takes_part)
        word = (uint64_t)region_generation(region->state) << 32 | (uint64_t)fairness->beat << 16 |
               (own_load(fairness) + 1);
    if (word != fairness->word)
        store_relaxed(&region->shared->load, word);
    fairness->word = word;
}

void fairness_join(struct fairness *fairness, struct feed *feed)
{
    fairness->feed = feed;
    publish(fairness, true);
}

void fairness_leave(struct fairness *fairness)
{
    if (fairness->feed)
        publish(fairness, false);
}

static void look_at_rivals(struct fairness *fairness)
{
    const struct file *file = file_of(fairness);
    struct rivals rivals = {.least = UINT32_MAX};

    fairness->has_company = false;
    for (uint32_t index = EMBERQ_RINGS, end = file_regions(file); index < end; index++) {
        const struct emberq_region *region = &file->shared->regions[index];

        if (index == fairness->feed->filler->tray->index)
            continue;

        uint64_t state = load_relaxed(&region->state);
        uint64_t word = load_relaxed(&region->load);
        uint32_t load = (word - 1) & LOAD_MASK;

        if (region_phase(state) != EMBERQ_REGION_OPEN ||
            region_is_inbox(file, load_relaxed(&region->key)))
            continue;
        fairness->has_company = true;
        if (word >> 32 != region_generation(state) || !word || word == fairness->ignored[index])
            continue;
        rivals.count++;
        rivals.total += load;
        if (load < rivals.least) {
            rivals.least = load;
            rivals.lightest = index;
        }
    }
    fairness->rivals = rivals;
}

/* What a port works off in a millisecond keeps nobody waiting, so fast ports are never limited. */
static uint64_t slack(const struct fairness *fairness)
{
    uint64_t pace =
        (own_popped(fairness) - fairness->period_popped) / (FAIRNESS_PERIOD_NS / MILLISECOND);

    return 1 + own_load(fairness) / 4 + (pace > fairness->pace ? pace : fairness->pace);
}

uint32_t fairness_limit(struct fairness *fairness)
{
    if (!fairness->feed)
        return FEED_BATCH;

    uint64_t changes = load_acquire(&file_of(fairness)->shared->changes); /* [changes] */

    if (fairness->has_company || changes != fairness->changes)
        look_at_rivals(fairness);
    fairness->changes = changes;
    if (!fairness->rivals.count || fairness->is_overdue)
        return FEED_BATCH;

    uint64_t most = fairness->rivals.least + slack(fairness);
    uint64_t limit = most > own_load(fairness) ? most - own_load(fairness) : 0;

    return limit < FEED_BATCH ? limit : FEED_BATCH;
}

/* Times how long messages have been left to a rival. */
static void await_rival(struct fairness *fairness, bool has_left_some, int64_t now)
{
    const struct emberq_region *regions = file_of(fairness)->shared->regions;

    fairness->is_overdue = false;
    if (!has_left_some) {
        fairness->awaited = 0;
    } else if (!fairness->awaited) {
        fairness->awaited = fairness->rivals.lightest;
        fairness->awaited_word = load_relaxed(&regions[fairness->awaited].load);
        fairness->awaited_since = now;
    } else if (now - fairness->awaited_since >= FAIRNESS_PATIENCE_NS) {
        if (load_relaxed(&regions[fairness->awaited].load) == fairness->awaited_word)
            fairness->ignored[fairness->awaited] = fairness->awaited_word;
        else
            fairness->is_overdue = true;
        fairness->awaited = 0;
    }
}

/* Of the tickets that have lain there for a whole period. */
static void recall_surplus(struct fairness *fairness)
{
    const struct rivals *rivals = &fairness->rivals;
    int64_t kept = own_load(fairness) - (int64_t)feed_recalled(fairness->feed);
    int64_t share = (own_load(fairness) + rivals->total + rivals->count) / (rivals->count + 1);

    if (rivals->count && kept > 2 * rivals->least + 1 && kept > share)
        feed_recall(fairness->feed, kept - share, fairness->period_ticket);
}

static void start_period(struct fairness *fairness, int64_t now)
{
    fairness->pace = (own_popped(fairness) - fairness->period_popped) /
                     ((now - fairness->period_start) / MILLISECOND);
    fairness->period_start = now;
    fairness->period_ticket = fairness->feed->filler->next_ticket;
    fairness->period_popped = own_popped(fairness);
}

void fairness_review(struct fairness *fairness, int offered, int64_t now)
{
    if (now - fairness->beaten_at >= MILLISECOND) {
        fairness->beat++;
        fairness->beaten_at = now;
    }
    publish(fairness, offered != FEED_TRAY_FULL && offered != -ENOBUFS);
    await_rival(fairness, offered == FEED_AT_LIMIT, now);
    if (now - fairness->period_start >= FAIRNESS_PERIOD_NS) {
        /* Not while the rival has yet to take what is there for it. */
        if (offered != FEED_AT_LIMIT)
            recall_surplus(fairness);
        start_period(fairness, now);
    }
}
