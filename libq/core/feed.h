/*
 * Feeding a pop port: moving messages into its tray, and acting on the marks that the device
 * leaves. A mark counts only once it has been seen here, so a dead process's marks never do.
 *
 * A message that the device returns becomes an orphan where it is. Its slot stays in use until
 * whoever adopts it is done with the entry, and that may be this feed again.
 */
#pragma once

#include "core/marks.h"
#include "core/reader.h"

#define FEED_BATCH 128

struct feed {
    struct reader *reader;
    struct filler *filler; /* has cells, and more slots than `prefetch` */
    struct marks marks;
    uint32_t prefetch;
    uint32_t returned_count;
    uint32_t *returned;  /* their slots, oldest first */
    uint64_t needed;     /* bytes for the message that last did not fit */
    uint64_t next_walk;  /* the arena is not searched before this ticket has been drawn */
    uint64_t recall_end; /* the ticket after the last one that was recalled */
};

/* False if there is no memory. Call feed_free() in either case. */
bool feed_init(struct feed *feed, struct reader *reader, struct filler *filler, uint32_t prefetch);
void feed_free(struct feed *feed);

/*
 * Acknowledges what the device has, offers again what it refused, and hands back what it returned.
 * Returns how many. `effort` is as for marks_collect().
 */
uint32_t feed_collect(struct feed *feed, uint32_t effort);

#define FEED_TRAY_FULL (-1001)
#define FEED_AT_LIMIT (-1002) /* only a limit of 0 is in the way */

/*
 * Offers up to `limit` more, and returns how many. Or one of the two above, or else as
 * reader_take().
 */
int feed_offer(struct feed *feed, uint32_t limit);

/*
 * Asks the device to return the `count` oldest tickets before `end` that it is not known to have
 * drawn. They stay the port's unless it does.
 */
void feed_recall(struct feed *feed, uint32_t count, uint64_t end);

/* About how many recalled tickets the device has yet to draw. */
static inline uint64_t feed_recalled(const struct feed *feed)
{
    return feed->recall_end > feed->marks.oldest ? feed->recall_end - feed->marks.oldest : 0;
}

/* For when the kernels have ended: hands back the rest, as delivered only if a kernel took it. */
void feed_finish(struct feed *feed);
