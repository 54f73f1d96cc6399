/* A look at a queue's tables that takes no seat and does not prompt the daemon to sweep. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/file.h"

/* From $EMBERQ_DIR. NULL if there is no such queue. */
static inline const struct emberq_shared *tables_map(const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s.queue", getenv("EMBERQ_DIR"), name);

    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return NULL;

    void *tables = mmap(NULL, EMBERQ_SHARED_SIZE, PROT_READ, MAP_SHARED, fd, 0);

    close(fd);
    return tables == MAP_FAILED ? NULL : tables;
}

static inline void tables_unmap(const struct emberq_shared *tables)
{
    munmap((void *)tables, EMBERQ_SHARED_SIZE);
}

/* The daemon frees a seat last, when all that it held is available again. */
static inline bool tables_have_seat_of(const struct emberq_shared *tables, pid_t pid)
{
    for (uint32_t seat = 1; seat < load_high_water(&tables->seats_used, EMBERQ_SEATS); seat++)
        if (load_acquire(&tables->seats[seat].state) != EMBERQ_SEAT_FREE &&
            load_relaxed(&tables->seats[seat].pid) == (uint32_t)pid)
            return true;
    return false;
}

/* How many seats, holds, rings and trays are not free. */
static inline uint32_t tables_count_used(const struct emberq_shared *tables)
{
    uint32_t used = 0;

    for (uint32_t seat = 0; seat < EMBERQ_SEATS; seat++)
        used += load_relaxed(&tables->seats[seat].state) != EMBERQ_SEAT_FREE;
    for (uint32_t hold = 0; hold < EMBERQ_HOLDS; hold++)
        used +=
            load_relaxed(&tables->holds[hold].owner) || load_relaxed(&tables->holds[hold].claim);
    for (uint32_t index = 0; index < EMBERQ_REGIONS; index++)
        used += region_phase(load_relaxed(&tables->regions[index].state)) != EMBERQ_REGION_FREE;
    return used;
}
