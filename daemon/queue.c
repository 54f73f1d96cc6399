#include "queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "chore.h"
#include "core/recover.h"
#include "guard.h"
#include "log.h"

#define UNMAP_STEP (8ULL << 20)

struct use {
    struct queue *queue;
    int (*action)(struct queue *queue, void *context);
    void *context;
};

struct file_name queue_file_name(const char *name, const char *suffix)
{
    struct file_name file;

    snprintf(file.text, sizeof file.text, "%s%s", name, suffix);
    return file;
}

int queue_open_file(const struct queue *queue)
{
    int fd = openat(queue->folder, queue_file_name(queue->name, QUEUE_SUFFIX).text,
                    O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

    return fd < 0 ? -errno : fd;
}

int queue_take_file(struct queue *queue)
{
    int fd = queue->mapping ? queue->mapping->file.fd : queue_open_file(queue);

    if (queue->mapping)
        queue->mapping->file.fd = -1;
    return fd;
}

static int condemn(void *file)
{
    file_condemn(file, EBADMSG);
    return 0;
}

int queue_set_damage(struct queue *queue, int error, const char *format, ...)
{
    va_list arguments;

    if (queue->error)
        return queue->error;
    queue->error = error;
    queue->is_damaged = true;
    va_start(arguments, format);
    vsnprintf(queue->reason, sizeof queue->reason, format, arguments);
    va_end(arguments);
    log_line(LOG_WARNING, "queue '%s' is refused: %s", queue->name, queue->reason);
    if (queue->mapping && queue->mapping->occupants)
        guard_run(condemn, &queue->mapping->file);
    return error;
}

static int queue_map(struct queue *queue)
{
    int fd = queue_open_file(queue);

    if (fd == -ENOENT)
        return queue_set_damage(queue, -EBADMSG, "its file is gone");
    if (fd < 0)
        return fd;

    if (!queue->tending)
        queue->tending = calloc(1, sizeof *queue->tending);

    struct mapping *mapping = calloc(1, sizeof *mapping);
    int error = mapping && queue->tending ? file_open(&mapping->file, fd) : -ENOMEM;

    if (error) {
        close(fd);
        free(mapping);
        if (error == -ENOMEM)
            return error;
        return queue_set_damage(queue, -EBADMSG, "its header is damaged, or its file cut short");
    }
    queue->mapping = mapping;
    return 0;
}

bool queue_may_take(const struct queue *queue, uint64_t bytes)
{
    struct refusal unused;

    return bytes <= queue->charge.bytes ||
           account_check(queue->charge.account, bytes, &queue->charge, &unused) == 0;
}

/* The rest of an abandoned ring may have been punched. */
static uint64_t bytes_to_walk(const struct region *region)
{
    if (region->index >= EMBERQ_RINGS || region->ring.phase != EMBERQ_REGION_ABANDONED)
        return region->length;

    struct walk walk = walk_begin(&region->ring);

    return position_before(walk.position, walk.limit) ? EMBERQ_BYTES(walk.limit - walk.position)
                                                      : 0;
}

/* Regions that overlap, or lie in holes, could make the daemon walk more than it allocated. */
static int check_regions(struct queue *queue)
{
    struct file *file = &queue->mapping->file;
    uint64_t total = header_file_length(&queue->header);

    for (uint32_t index = 1; index < EMBERQ_REGIONS; index++) {
        struct region *region;

        if (!file_has_used(file, index))
            continue;

        int error = file_region(file, index, &region);

        if (error)
            return error;
        total += region ? bytes_to_walk(region) : 0;
    }
    return total > queue->length || !queue_may_take(queue, total) ? -EBADMSG : 0;
}

static int check_and_act(void *context)
{
    struct use *use = context;
    struct queue *queue = use->queue;
    struct file *file = &queue->mapping->file;
    struct stat status;

    if (fstat(file->fd, &status) == 0 && (uint64_t)status.st_size < queue->length)
        return -EFAULT;
    if (memcmp(&file->header, &queue->header, sizeof queue->header) != 0 ||
        memcmp(&file->shared->header, &queue->header, sizeof queue->header) != 0)
        return queue_set_damage(queue, -EBADMSG, "its header is damaged");
    if (file_fate(file) || host_ring_is_broken(file))
        return -EBADMSG;

    int error = check_regions(queue);

    return error ? error : use->action(queue, use->context);
}

int queue_use(struct queue *queue, int (*action)(struct queue *queue, void *context), void *context)
{
    int result = queue->removed ? -EIDRM : queue->error;

    if (!result && !queue->mapping)
        result = queue_map(queue);
    if ((result == -ENOMEM || result == -EMFILE) && !queue->error && chores_are_pending()) {
        chores_await(); /* they may be unmapping this very queue */
        result = queue_map(queue);
    }
    if (!result)
        result = guard_run(check_and_act, &(struct use){queue, action, context});
    if (result == -EFAULT)
        return queue_set_damage(queue, -EBADMSG, "its file is damaged: it was cut short");
    if (result == -EBADMSG)
        return queue_set_damage(queue, result, "its memory is damaged");
    return result;
}

int queue_read_record_type(struct queue *queue, void *text)
{
    char *copy;
    int error = header_read_record_type(&queue->header, queue->mapping->file.fd, &copy);

    if (text)
        *(char **)text = copy;
    else
        free(copy);
    return error == -EBADMSG ? queue_set_damage(queue, error, "its record type is damaged") : error;
}

int queue_refuse(const struct queue *queue, int error, struct refusal *refusal)
{
    if (error == -EIDRM)
        return refuse(refusal, EIDRM, "queue '%s' was deleted or replaced", queue->name);
    if (!queue->error)
        return refuse_system(refusal, -error, "use the queue's file");
    if (!queue->is_damaged)
        return refuse(refusal, -queue->error, "queue '%s' is refused%s: %s", queue->name,
                      queue->is_due ? " for now" : "", queue->reason);
    return refuse(
        refusal, -queue->error,
        "queue '%s' is refused: %s; to drop it and start again: emberq create %s --fresh%s",
        queue->name, queue->reason, queue->name, header_kind_option(&queue->header));
}

void queue_recharge(struct queue *queue)
{
    uint64_t least = header_file_length(&queue->header);
    struct stat status;

    if (!queue->removed && fstat(queue->mapping->file.fd, &status) == 0) {
        uint64_t used = (uint64_t)status.st_blocks * 512;

        charge_set(&queue->charge, used > least ? used : least);
    }
}

/* A little at a time, since munmap would keep the loop from mapping anything until it is done. */
static void unmap_gently(char *data, uint64_t length)
{
    for (uint64_t at = 0; at < length; at += UNMAP_STEP)
        madvise(data + at, length - at < UNMAP_STEP ? length - at : UNMAP_STEP, MADV_DONTNEED);
    munmap(data, length);
}

static void unmap_all(const struct chore *chore)
{
    const struct file *file = &((const struct mapping *)chore->context)->file;

    for (uint32_t index = 1; index < EMBERQ_REGIONS; index++)
        if (file->regions[index])
            unmap_gently(file->regions[index]->data, file->regions[index]->length);
    unmap_gently((char *)file->shared, header_file_length(&file->header));
}

static void free_mapping(void *context)
{
    struct mapping *mapping = context;

    file_forget(&mapping->file);
    free(mapping->obstacles);
    free(mapping);
}

static void unmap_file(struct queue *queue)
{
    if (!queue->mapping)
        return;

    struct chore chore = {unmap_all, free_mapping, queue->mapping, .fd = queue_take_file(queue),
                          .length = queue->charge.bytes};
    struct stat status;

    /* If somebody else has deleted the file, its memory goes with this. */
    if (fstat(chore.fd, &status) == 0 && !status.st_nlink) {
        chore.charge = queue->charge;
        queue->charge.bytes = 0;
    }
    queue->mapping = NULL;
    chore_start(chore);
}

void queue_unmap(struct queue *queue)
{
    unmap_file(queue);
    tending_free(queue->tending);
    queue->tending = NULL;
}

static bool has_regions(const struct queue *queue)
{
    return !queue->error && !queue->removed && queue->length > header_file_length(&queue->header);
}

void queue_release(struct queue *queue)
{
    bool in_service = queue->mapping && !queue->error && !queue->removed;

    if (queue->jobs || (in_service && (queue->mapping->occupants || queue->tending->is_busy)))
        return;
    if (in_service && has_regions(queue))
        queue_use(queue, tend_trim, NULL);
    if (has_regions(queue))
        unmap_file(queue);
    else
        queue_unmap(queue);
}
