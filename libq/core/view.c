#include "core/view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/bell.h"
#include "core/step.h"

/* A child must not inherit it: a GPU may have the pages pinned. */
static void *map_shared(int fd, uint64_t offset, uint64_t length)
{
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, length, MADV_DONTFORK);
    return memory;
}

int view_open(struct view *view, int fd)
{
    *view = (struct view){.fd = -1};

    int error = header_read(&view->header, fd);

    if (error)
        return error;
    view->shared = map_shared(fd, 0, header_file_length(&view->header));
    if (!view->shared)
        return -ENOMEM;
    view->fd = fd;
    view->host = (struct region){
        .data = (char *)view->shared + EMBERQ_SHARED_SIZE,
        .size = view->header.ring_size,
        .key = view->header.salt,
        .max_message = view->header.max_message,
        .counters = &view->shared->counters[0],
    };
    return 0;
}

void view_punch(const struct view *view, uint64_t offset, uint64_t length)
{
    while (fallocate(view->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                     (off_t)length) < 0 &&
           errno == EINTR)
        continue;
}

/* Even a read brings a punched page back, so whoever lets go of a retired region punches again. */
static void unmap_region(struct view *view, uint32_t index)
{
    struct region *region = view->regions[index];
    struct emberq_region now;

    if (!region)
        return;
    view->regions[index] = NULL;
    munmap(region->data, region->length);

    /* Not through the mapping: the daemon comes here after a truncation too. */
    off_t entry = (off_t)(offsetof(struct emberq_shared, regions) + index * sizeof now);

    if (pread(view->fd, &now, sizeof now, entry) == sizeof now &&
        !region_is_current(region, now.state))
        view_punch(view, region->offset, region->length);
    free(region);
}

void view_close(struct view *view)
{
    if (!view->shared)
        return;
    for (uint32_t index = 1; index < EMBERQ_REGIONS; index++)
        unmap_region(view, index);
    munmap(view->shared, header_file_length(&view->header));
    close(view->fd);
    view->shared = NULL;
}

void view_forget(struct view *view)
{
    for (uint32_t index = 1; index < EMBERQ_REGIONS; index++)
        free(view->regions[index]);
    close(view->fd);
}

/* Works out `length`, if the rest makes sense. */
static bool region_measure(const struct view *view, struct region *region)
{
    if (region->index < EMBERQ_RINGS) {
        region->max_message = ring_max_message(region->size, region->max_message);
        if (!ring_size_is_valid(region->size, region->max_message))
            return false;
        region->length = ring_length(region->size, region->max_message);
    } else {
        if (!is_power_of_two(region->key) || region->key < 2 || region->key > TRAY_SLOTS_MAX ||
            region->size > RING_SIZE_MAX)
            return false;
        region->length = tray_length(region->size, region->key);
    }
    return region->offset >= header_file_length(&view->header) &&
           region->offset % EMBERQ_REGION_ALIGN == 0 &&
           extent_exists(view->fd, region->offset, region->length);
}

/* Maps nothing if the region is retired while its entry is being read. */
static int map_region(struct view *view, uint32_t index, uint64_t state)
{
    struct emberq_region *shared = &view->shared->regions[index];
    struct region copy = {
        .size = load_acquire(&shared->size),
        .key = load_acquire(&shared->key),
        .offset = load_acquire(&shared->offset),
        .max_message = view->header.max_message,
        .counters = index < EMBERQ_RINGS ? &view->shared->counters[index] : NULL,
        .shared = shared,
        .index = index,
        .generation = region_generation(state),
    };

    if (!region_is_current(&copy, load_acquire(&shared->state)))
        return 0;
    if (!region_measure(view, &copy))
        return -EBADMSG;

    struct region *region = malloc(sizeof *region);

    copy.data = region ? map_shared(view->fd, copy.offset, copy.length) : NULL;
    if (!copy.data) {
        free(region);
        return -ENOMEM;
    }
    *region = copy;
    view->regions[index] = region;
    return 0;
}

int view_region(struct view *view, uint32_t index, struct region **region, uint64_t *state)
{
    uint64_t seen = EMBERQ_REGION_OPEN;
    int error = 0;

    *region = NULL;
    if (index >= EMBERQ_REGIONS)
        return -EBADMSG;
    if (index == 0) {
        *region = &view->host;
    } else {
        seen = load_seq_cst(&view->shared->regions[index].state); /* [region] */
        if (view->regions[index] && !region_is_current(view->regions[index], seen)) {
            if (view->users[index])
                return -EBADMSG;
            unmap_region(view, index);
        }
        if (!view->regions[index] && region_phase(seen) != EMBERQ_REGION_FREE)
            error = map_region(view, index, seen);
        *region = view->regions[index];
    }
    if (state)
        *state = seen;
    return error;
}

void view_announce(struct view *view)
{
    STEP(announce_due);
    fetch_add(&view->shared->changes, 1); /* [changes] */
    bell_ring(&view->shared->readable);
    bell_ring(&view->shared->writable);
}

int view_fate(const struct view *view)
{
    uint32_t fate = load_seq_cst(&view->shared->fate);

    if (!fate)
        return 0;
    return fate == EIDRM ? -EIDRM : -EBADMSG;
}

void view_seal(struct view *view)
{
    uint32_t seals = load_relaxed(&view->shared->seals);

    while (seals < view->header.producers && !compare_swap(&view->shared->seals, &seals, seals + 1))
        continue;
    STEP(seal_counted);
    view_complete_seal(view);
    view_announce(view);
}

void view_complete_seal(struct view *view)
{
    if (load_seq_cst(&view->shared->seals) >= view->header.producers)
        fetch_or(&view->host.counters->tail, EMBERQ_TAIL_SEALED);
}

void view_condemn(struct view *view, uint32_t error)
{
    store_seq_cst(&view->shared->fate, error);
    STEP(condemn_begun);
    fetch_or(&view->host.counters->tail, EMBERQ_TAIL_DELETED);
    for (uint32_t seat = 1; seat < EMBERQ_SEATS; seat++)
        store_relaxed(&view->shared->seats[seat].port_status, error);

    /* These may have been overwritten too: go far from any count in use, and wake regardless. */
    fetch_add(&view->shared->changes, 1ULL << 40);
    bell_wake(&view->shared->readable);
    bell_wake(&view->shared->writable);
}

void seat_set_port_status(struct emberq_seat *seat, uint32_t status)
{
    uint32_t seen = load_relaxed(&seat->port_status);

    while (seen != status && (seen == 0 || seen == EAGAIN) &&
           !compare_swap(&seat->port_status, &seen, status))
        continue;
}
