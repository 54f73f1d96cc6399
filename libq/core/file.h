/*
 * A queue's file, as one thread has it mapped: the shared tables, the host ring, and the regions,
 * which are mapped as they appear. Anybody who may open the queue can overwrite any of it, so all
 * geometry is copied and checked here, and the rest of the core takes addresses only from the copy.
 */
#pragma once

#include "core/header.h"
#include "core/ring.h"
#include "core/step.h"
#include "core/tray.h"

/* See run.h. */
struct run {
    uint64_t size; /* of each of its rings */
    uint64_t salt;
};

/* Entries of the table below EMBERQ_RINGS are ports' rings. The others are any of the rest. */
enum region_kind {
    REGION_RING,
    REGION_TRAY,
    REGION_RUN,
    REGION_INBOX,
};

/* In a region's key, beside the slots: it is no tray. See inbox.h. */
#define INBOX_KEY (UINT64_C(1) << 63)

/* A mapped part of the file. */
struct region {
    union {
        struct ring ring;
        struct tray tray;
        struct run run;
        struct emberq_box box;
    };
    enum region_kind kind;
    struct emberq_region *shared;
    uint64_t state; /* as last seen */
    char *data;
    uint64_t offset;
    uint64_t length;
    uint32_t index;
};

/* A range of offsets in the file. */
struct extent {
    uint64_t start;
    uint64_t end;
};

struct file {
    struct emberq_shared *shared;
    struct ring host;
    struct emberq_header header;
    int fd;
    uint32_t *visiting; /* where it tells the daemon what it reads; NULL in the daemon */
    struct region *regions[EMBERQ_REGIONS];
    uint32_t users[EMBERQ_REGIONS]; /* a region in use stays mapped, whatever the table says */
};

static inline uint32_t region_phase(uint64_t state)
{
    return state & 0xff;
}

static inline uint32_t region_owner(uint64_t state)
{
    return (state >> 8) & 0xffff;
}

/* Of a retired entry whose extent is still to be punched, the phase that it had last; else 0. */
static inline uint32_t region_remains(uint64_t state)
{
    return region_phase(state) == EMBERQ_REGION_FREE ? region_owner(state) : 0;
}

static inline uint32_t region_generation(uint64_t state)
{
    return state >> 32;
}

static inline uint64_t region_state(uint32_t generation, uint32_t owner, uint32_t phase)
{
    return (uint64_t)generation << 32 | (uint64_t)owner << 8 | phase;
}

static inline bool region_is_inbox(const struct file *file, uint64_t key)
{
    return header_takes_calls(&file->header) && key & INBOX_KEY;
}

/* The kind of a region that has that entry and that key. */
enum region_kind region_kind(const struct file *file, uint32_t index, uint64_t key);

/* The bytes of the file that it takes, or 0 if the file can have no such region. */
uint64_t region_length(const struct file *file, uint32_t index, uint64_t size, uint64_t key);

/* Maps the file, and owns `fd` only after a success. */
int file_open(struct file *file, int fd);
void file_close(struct file *file);

/* Closes it in the child of a fork, where none of it is mapped. */
void file_forget(struct file *file);

/*
 * Looks a region up, and maps it if it is new. `*region` is NULL for a free one. An earlier ring or
 * tray at that index is unmapped.
 */
int file_region(struct file *file, uint32_t index, struct region **region);

/*
 * A region in which one holds nothing can be retired at any moment. Reading a page that has been
 * punched out then needs new memory, and on a full tmpfs that is a SIGBUS. So one visits it before
 * looking it up, and the daemon punches nothing that is visited. A visit lasts until the next.
 */
ALWAYS_INLINE void file_visit(const struct file *file, uint32_t index)
{
    if (file->visiting) {
        STEP(visit_due);
        store_seq_cst(file->visiting, index); /* [visit] */
    }
}

ALWAYS_INLINE void file_end_visit(const struct file *file)
{
    if (file->visiting && load_relaxed(file->visiting))
        store_release(file->visiting, 0); /* [visit] */
}

/* By anybody else. */
bool file_is_visited(const struct file *file, uint32_t index);

/* Whether every client that has a seat announces its visits. */
bool file_shows_all_visits(const struct file *file);

ALWAYS_INLINE int file_visit_region(struct file *file, uint32_t index, struct region **region)
{
    file_visit(file, index);

    int error = file_region(file, index, region);

    if (*region && file->visiting)
        STEP(region_visited);
    return error;
}

/* These visit, and then look up. Ring 0 is the host ring. */
static inline int file_ring(struct file *file, uint32_t index, const struct ring **ring)
{
    struct region *region;

    *ring = &file->host;
    if (index == 0)
        return 0;

    int error = file_visit_region(file, index, &region);

    *ring = region ? &region->ring : NULL;
    return error;
}

static inline int file_tray(struct file *file, uint32_t index, const struct tray **tray)
{
    struct region *region = NULL;
    int error = region_is_inbox(file, load_relaxed(&file->shared->regions[index].key))
                    ? 0
                    : file_visit_region(file, index, &region);

    *tray = region && region->kind == REGION_TRAY ? &region->tray : NULL;
    return error;
}

/* Where an entry says that its region lies, or lay. False if none can. */
bool file_extent(const struct file *file, uint32_t index, struct extent *extent);

/* Gives memory back to the system. False where that cannot be done, as under gVisor. */
bool file_punch(const struct file *file, struct extent extent);

/* What an announcement adds to `changes`. Release 0.1.0 knows only the first. */
#define CHANGE_ANYWHERE 1ULL      /* any tray may have new orphans */
#define CHANGE_NOTED (1ULL << 32) /* only those trays that say so; see tray_note_return() */

/* Makes every reader look again at regions, orphans and the seal, and wakes them. */
void file_announce(struct file *file, uint64_t change);

static inline uint32_t file_seats(const struct file *file)
{
    return load_high_water(&file->shared->seats_used, EMBERQ_SEATS);
}

static inline uint32_t file_holds(const struct file *file)
{
    return load_high_water(&file->shared->holds_used, EMBERQ_HOLDS);
}

static inline uint32_t file_rings(const struct file *file)
{
    uint32_t rings = load_high_water(&file->shared->rings_used, EMBERQ_RINGS);

    return rings ? rings : 1;
}

static inline uint32_t file_regions(const struct file *file)
{
    return load_high_water(&file->shared->regions_used, EMBERQ_REGIONS);
}

/* Whether that entry of the table has ever held a ring or a tray. */
static inline bool file_has_used(const struct file *file, uint32_t index)
{
    return index < (index < EMBERQ_RINGS ? file_rings(file) : file_regions(file));
}

/* 0, -EIDRM or -EBADMSG. */
int file_fate(const struct file *file);

/* Ends every use of the queue with `error`, EIDRM or EBADMSG. */
void file_condemn(struct file *file, uint32_t error);

/* Sets what ends a port's waits, unless something final already does. */
void seat_set_port_status(struct emberq_seat *seat, uint32_t status);
