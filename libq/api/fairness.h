/*
 * Sharing a queue among pop ports that have the default prefetch, so that the first to look does
 * not take all there is. This only limits what a feed takes and has it recall tickets. It can
 * change who gets a message and when, and nothing else, whatever the rivals' words say.
 *
 * A port's load is the messages that it holds. Each publishes its own in its tray's `load` word.
 *
 * - One that is ahead of the lightest rival by more than a slack leaves messages to that rival.
 * - If they stay there for a few ms, it takes them after all. A rival whose word has stood still
 *   all that time is ignored until it changes, so a stopped process costs one such delay.
 * - One whose tickets lie undrawn beside a much lighter rival recalls what is over its share.
 */
#pragma once

#include "core/feed.h"

#define FAIRNESS_PATIENCE_NS 5000000
#define FAIRNESS_PERIOD_NS 10000000

/* The ports that take part and are not ignored, beside this one. */
struct rivals {
    uint32_t count;
    uint32_t total; /* of their loads */
    uint32_t least;
    uint32_t lightest; /* the region that has it */
};

/* All zeros for a port that takes no part. */
struct fairness {
    struct feed *feed;
    uint64_t changes; /* the queue's, when it last looked for company */
    bool has_company; /* another tray is open */
    struct rivals rivals;
    uint64_t ignored[EMBERQ_REGIONS]; /* a word that does not count */

    uint64_t word; /* as published */
    uint16_t beat;
    int64_t beaten_at;

    uint32_t awaited; /* the region that messages are being left to, or 0 */
    uint64_t awaited_word;
    int64_t awaited_since;
    bool is_overdue;

    int64_t period_start;
    uint64_t period_ticket; /* the next ticket, and the count of acknowledgements, at that time */
    uint64_t period_popped;
    uint64_t pace; /* acknowledgements in a millisecond of the period before */
};

void fairness_join(struct fairness *fairness, struct feed *feed);
void fairness_leave(struct fairness *fairness);

/* How many messages the feed may take now. */
uint32_t fairness_limit(struct fairness *fairness);

/* Follows each feed_offer() while `has_company`, with its result and the time after it. */
void fairness_review(struct fairness *fairness, int offered, int64_t now);
