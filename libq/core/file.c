#include "core/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/bell.h"
#include "core/inbox.h"
#include "core/run.h"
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

int file_open(struct file *file, int fd)
{
    *file = (struct file){.fd = -1};

    int error = header_read(&file->header, fd);

    if (error)
        return error;
    file->shared = map_shared(fd, 0, header_file_length(&file->header));
    if (!file->shared)
        return -ENOMEM;
    file->fd = fd;
    file->host = (struct ring){
        .data = (char *)file->shared + EMBERQ_SHARED_SIZE,
        .size = header_host_ring_size(&file->header),
        .salt = file->header.salt,
        .max_message = header_largest(&file->header),
        .counters = &file->shared->counters[0],
        .phase = EMBERQ_REGION_OPEN,
    };
    return 0;
}

bool file_punch(const struct file *file, struct extent extent)
{
    while (fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)extent.start,
                     (off_t)(extent.end - extent.start)) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

/* Whether the table still describes this mapping. */
static bool region_is_current(const struct region *region, uint64_t state)
{
    return region_phase(state) != EMBERQ_REGION_FREE &&
           region_generation(state) == region_generation(region->state);
}

static bool seat_is_free(const struct emberq_seat *seat)
{
    return load_seq_cst(&seat->state) == EMBERQ_SEAT_FREE; /* [seat] */
}

bool file_is_visited(const struct file *file, uint32_t index)
{
    for (uint32_t who = 1, seats = file_seats(file); who < seats; who++) {
        const struct emberq_seat *seat = &file->shared->seats[who];

        for (const uint32_t *word = seat->visiting; word < seat->visiting + 2; word++)
            if (word != file->visiting && load_seq_cst(word) == index && /* [visit] */
                !seat_is_free(seat))
                return true;
    }
    return false;
}

bool file_shows_all_visits(const struct file *file)
{
    for (uint32_t who = 1, seats = file_seats(file); who < seats; who++) {
        const struct emberq_seat *seat = &file->shared->seats[who];

        if (!seat_is_free(seat) && load_relaxed(&seat->shows_visits) != ~load_relaxed(&seat->pid))
            return false;
    }
    return true;
}

/* Whether the daemon is done with the extent: it has punched it, and has not used it again. */
static bool region_is_forgotten(const struct region *region)
{
    uint64_t state = load_seq_cst(&region->shared->state);

    return (region_phase(state) == EMBERQ_REGION_FREE && !region_remains(state)) ||
           load_relaxed(&region->shared->offset) != region->offset;
}

/* A daemon of release 0.1.0 punches what is visited, and a read brings the pages back. */
static void unmap_region(struct file *file, uint32_t index)
{
    struct region *region = file->regions[index];

    if (!region)
        return;
    file->regions[index] = NULL;
    munmap(region->data, region->length);
    if (file->visiting && region_is_forgotten(region) && !file_is_visited(file, index))
        file_punch(file, (struct extent){region->offset, region->offset + region->length});
    free(region);
}

void file_close(struct file *file)
{
    if (!file->shared)
        return;
    for (uint32_t index = 1; index < EMBERQ_REGIONS; index++)
        unmap_region(file, index);
    munmap(file->shared, header_file_length(&file->header));
    close(file->fd);
    file->shared = NULL;
}

void file_forget(struct file *file)
{
    for (uint32_t index = 1; index < EMBERQ_REGIONS; index++)
        free(file->regions[index]);
    close(file->fd);
}

enum region_kind region_kind(const struct file *file, uint32_t index, uint64_t key)
{
    if (index < EMBERQ_RINGS)
        return REGION_RING;
    if (header_is_log(&file->header))
        return REGION_RUN;
    return region_is_inbox(file, key) ? REGION_INBOX : REGION_TRAY;
}

uint64_t region_length(const struct file *file, uint32_t index, uint64_t size, uint64_t key)
{
    uint64_t max_message = ring_max_message(size, header_largest(&file->header));

    switch (region_kind(file, index, key)) {
    case REGION_RING:
        return !header_is_log(&file->header) && ring_size_is_valid(size, max_message)
                   ? ring_length(size, max_message)
                   : 0;
    case REGION_RUN:
        return log_size_is_valid(size) ? run_length(size) : 0;
    case REGION_INBOX:
        key &= ~INBOX_KEY;
        return box_size_is_valid(size, key) ? align_region(EMBERQ_BOX_BYTES(key, size)) : 0;
    default:
        return is_power_of_two(key) && key >= 2 && key <= TRAY_SLOTS_MAX && size <= RING_SIZE_MAX
                   ? tray_length(size, key)
                   : 0;
    }
}

static bool measure_region(const struct file *file, uint32_t index, uint64_t offset, uint64_t size,
                           uint64_t key, struct extent *extent)
{
    *extent = (struct extent){offset, offset + region_length(file, index, size, key)};
    return offset >= header_file_length(&file->header) && offset % EMBERQ_REGION_ALIGN == 0 &&
           offset < extent->end;
}

bool file_extent(const struct file *file, uint32_t index, struct extent *extent)
{
    const struct emberq_region *shared = &file->shared->regions[index];

    return measure_region(file, index, load_relaxed(&shared->offset), load_relaxed(&shared->size),
                          load_relaxed(&shared->key), extent);
}

static void shape_region(const struct file *file, struct region *region, uint64_t size,
                         uint64_t key)
{
    region->kind = region_kind(file, region->index, key);
    if (region->kind == REGION_RING)
        region->ring = (struct ring){
            .data = region->data,
            .size = size,
            .salt = key,
            .max_message = ring_max_message(size, header_largest(&file->header)),
            .counters = &file->shared->counters[region->index],
            .index = region->index,
        };
    else if (region->kind == REGION_RUN)
        region->run = (struct run){size, key};
    else if (region->kind == REGION_INBOX)
        region->box = (struct emberq_box){(struct emberq_chunk *)region->data, (uint32_t)key, size};
    else
        region->tray = (struct tray){
            .entries = (struct emberq_entry *)region->data,
            .arena = region->data + EMBERQ_TRAY_ARENA(key),
            .size = size,
            .max_message = file->header.max_message,
            .hidden = header_hidden(&file->header),
            .shared = region->shared,
            .slots = key,
            .index = region->index,
        };
}

/* Maps nothing if the region is retired while its entry is being read. */
static int map_region(struct file *file, uint32_t index, uint64_t state)
{
    struct emberq_region *shared = &file->shared->regions[index];
    uint64_t size = load_acquire(&shared->size); /* [region] */
    uint64_t key = load_acquire(&shared->key);   /* [region] */
    struct region copy = {
        .shared = shared,
        .state = state,
        .offset = load_acquire(&shared->offset), /* [region] */
        .index = index,
    };
    struct extent extent;

    if (!region_is_current(&copy, load_acquire(&shared->state))) /* [region] */
        return 0;
    if (!measure_region(file, index, copy.offset, size, key, &extent))
        return -EBADMSG;
    copy.length = extent.end - extent.start;
    if (!extent_exists(file->fd, copy.offset, copy.length))
        return -EBADMSG;

    struct region *region = malloc(sizeof *region);

    copy.data = region ? map_shared(file->fd, copy.offset, copy.length) : NULL;
    if (!copy.data) {
        free(region);
        return -ENOMEM;
    }
    shape_region(file, &copy, size, key);
    *region = copy;
    file->regions[index] = region;
    return 0;
}

int file_region(struct file *file, uint32_t index, struct region **region)
{
    *region = NULL;
    if (index == 0 || index >= EMBERQ_REGIONS)
        return -EBADMSG;

    uint64_t state = load_seq_cst(&file->shared->regions[index].state); /* [region], [visit] */
    int error = 0;

    if (file->regions[index] && !region_is_current(file->regions[index], state)) {
        if (file->users[index])
            return -EBADMSG;
        unmap_region(file, index);
    }
    if (!file->regions[index] && region_phase(state) != EMBERQ_REGION_FREE)
        error = map_region(file, index, state);
    *region = file->regions[index];
    if (*region)
        (*region)->state = state;
    if (*region && index < EMBERQ_RINGS)
        (*region)->ring.phase = region_phase(state);
    return error;
}

void file_announce(struct file *file, uint64_t change)
{
    STEP(announce_due);
    fetch_add(&file->shared->changes, change); /* [changes] */
    bell_ring(&file->shared->readable);
}

int file_fate(const struct file *file)
{
    uint32_t fate = load_seq_cst(&file->shared->fate);

    if (!fate)
        return 0;
    return fate == EIDRM ? -EIDRM : -EBADMSG;
}

void file_condemn(struct file *file, uint32_t error)
{
    store_seq_cst(&file->shared->fate, error);
    STEP(condemn_begun);
    fetch_or(&file->host.counters->tail, EMBERQ_TAIL_DELETED);
    for (uint32_t seat = 1; seat < EMBERQ_SEATS; seat++)
        store_relaxed(&file->shared->seats[seat].port_status, error);

    /* These may have been overwritten too: go far from any count in use, and wake regardless. */
    fetch_add(&file->shared->changes, 1ULL << 40);
    bell_wake(&file->shared->readable);
    bell_wake(&file->shared->writable);
    for (uint32_t index = EMBERQ_RINGS; index < file_regions(file); index++)
        if (region_is_inbox(file, load_relaxed(&file->shared->regions[index].key)))
            bell_wake(inbox_bell(&file->shared->regions[index]));
}

void seat_set_port_status(struct emberq_seat *seat, uint32_t status)
{
    uint32_t seen = load_relaxed(&seat->port_status);

    while (seen != status && (seen == 0 || seen == EAGAIN) &&
           !compare_swap(&seat->port_status, &seen, status))
        continue;
}
