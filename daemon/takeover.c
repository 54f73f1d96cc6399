#include "takeover.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allocation.h"
#include "log.h"
#include "seats.h"

#define SPARE_FILES 3 /* a connection, and the two that an "open" sends */

static int refuse_features(struct queue *queue, uint64_t features)
{
    snprintf(queue->reason, sizeof queue->reason,
             "it needs features (%#" PRIx64 ") that this daemon lacks; upgrade emberqd",
             features & ~FEATURES_KNOWN);
    log_line(LOG_WARNING, "queue '%s' is refused: %s", queue->name, queue->reason);
    return queue->error = -EPROTO;
}

int takeover_inspect(struct queue *queue, int fd)
{
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return queue_set_damage(queue, -EBADMSG,
                                "its file is not a plain one of the daemon's user");
    queue->length = status.st_size;
    queue->inode = (uint32_t)status.st_ino;
    charge_set(&queue->charge, (uint64_t)status.st_blocks * 512);

    struct emberq_header header;
    int error = header_read(&header, fd);

    if (error == -EPROTO && header.version == LAYOUT_WITH_FEATURES)
        return refuse_features(queue, header.features);
    if (error == -EPROTO)
        return queue_set_damage(queue, error,
                                "it has layout version %u, and this daemon reads up to version %u",
                                header.version, LAYOUT_WITH_FEATURES);
    if (error)
        return queue_set_damage(queue, error, "its header is damaged, or its file cut short");
    queue->header = header;
    return 0;
}

/* A file that was copied here may have holes. So may one whose header a client has forged. */
static int fill_holes(const struct queue *queue, struct refusal *refusal)
{
    struct allocation whole = {.length = header_file_length(&queue->header)};
    int error;

    if (queue->charge.bytes >= whole.length)
        return 0;
    if (!queue_may_take(queue, whole.length))
        return refuse(refusal, EDQUOT,
                      "filling its holes would pass the memory limit; raise emberqd's --max-memory "
                      "or --max-user-memory");
    whole.fd = queue_open_file(queue);
    if (whole.fd < 0)
        return whole.fd;
    if (!allocation_fits(&whole, queue->charge.bytes))
        error = refuse(refusal, ENOSPC, "its folder has no room to fill its holes; make some");
    else
        error = -posix_fallocate(whole.fd, 0, (off_t)whole.length);
    close(whole.fd);
    return error;
}

/* A queue with clients keeps its descriptor, and the daemon must still be able to answer. */
static int find_clients(struct queue *queue, void *unused)
{
    int fd = queue->mapping->file.fd;

    if (fd + SPARE_FILES >= sysconf(_SC_OPEN_MAX) && seats_are_taken(fd))
        return -EMFILE;

    int error = seats_take_over(queue, unused);

    /* Only now, so that its clients are told. One that cannot be read yet is checked at its use. */
    return !error && queue_read_record_type(queue, NULL) == -EBADMSG ? -EBADMSG : error;
}

void takeover_attempt(struct queue *queue)
{
    if (!queue->is_due)
        return;

    bool was_refused = queue->error;
    struct refusal refusal = {""};

    queue->error = 0;

    int error = fill_holes(queue, &refusal);

    if (!error)
        error = queue_use(queue, find_clients, NULL);
    queue->is_due = error && !queue->is_damaged;
    if (queue->is_due) {
        queue->error = refusal.message[0] ? error : refuse_system(&refusal, -error, "take it over");
        snprintf(queue->reason, sizeof queue->reason, "%.127s", refusal.message);
    }
    if (queue->is_due && !was_refused)
        log_line(LOG_WARNING, "queue '%s' is refused for now: %s", queue->name, queue->reason);
    if (!error && was_refused)
        log_line(LOG_INFO, "queue '%s' is served again", queue->name);
    queue_release(queue);
}
