#include "stale.h"

#include "core/requests.h"
#include "queue.h"

static bool has_server(const struct mapping *mapping)
{
    for (uint32_t seat = EMBERQ_DAEMON_SEAT + 1; seat < file_seats(&mapping->file); seat++)
        if (mapping->occupied[seat] &&
            load_relaxed(&mapping->file.shared->seats[seat].role) & EMBERQ_POP)
            return true;
    return false;
}

/*
 * A ring that is still being searched has no known end yet. An orphan has to be adopted to be
 * dropped, which could get in a server's way, and a server takes orphans first anyway.
 */
int stale_drop(struct queue *queue)
{
    struct tending *tending = queue->tending;
    struct file *file = &queue->mapping->file;
    struct emberq_short_reader path;
    struct reader reader = {0};
    int result = 0;

    reader_init(&reader, file, EMBERQ_DAEMON_SEAT, &path);
    for (uint32_t ring = 0; result >= 0 && ring < file_rings(file); ring++) {
        result = tending->watches[ring].is_behind ? 0 : requests_drop_stale(&reader, ring);
        tending->is_busy |= result > 0;
    }
    if (result >= 0 && !has_server(queue->mapping))
        result = requests_drop_stale_orphans(&reader);
    tending->is_busy |= result > 0;
    holdings_leave(&reader.holdings);
    return result < 0 ? result : 0;
}
