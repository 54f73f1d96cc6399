/*
 * The table of mapped ranges. Kernels consult it before every read-modify-write. A miss takes no
 * lock, because one would order the waves' accesses and hide races from TSan.
 */
#include "emulator/mapped.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

#include <emberq/detail/backend.h>

#define MAX_RANGES 4096

#define LOAD(word) atomic_load_explicit(word, memory_order_relaxed)

/* A range is free while its end is 0. */
static struct {
    _Atomic uintptr_t start;
    _Atomic uintptr_t end;
} ranges[MAX_RANGES];

static _Atomic size_t ranges_used;
static pthread_mutex_t writer = PTHREAD_MUTEX_INITIALIZER;

bool mapped_contains(uintptr_t address)
{
    for (size_t i = 0, used = LOAD(&ranges_used); i < used; i++) {
        if (address >= LOAD(&ranges[i].end) || address < LOAD(&ranges[i].start))
            continue;

        /* That may have been the end of one range and the start of its successor. */
        pthread_mutex_lock(&writer);

        bool inside = address >= ranges[i].start && address < ranges[i].end;

        pthread_mutex_unlock(&writer);
        if (inside)
            return true;
    }
    return false;
}

const char *emberq_host_map(void *memory, emberq_u64 size)
{
    size_t i = 0;

    pthread_mutex_lock(&writer);
    while (i < MAX_RANGES && ranges[i].end)
        i++;
    if (i < MAX_RANGES) {
        ranges[i].start = (uintptr_t)memory;
        ranges[i].end = (uintptr_t)memory + size;
        if (i == ranges_used)
            ranges_used++;
    }
    pthread_mutex_unlock(&writer);
    return i < MAX_RANGES ? NULL : "the host back end has 4096 ranges mapped; close some ports";
}

void emberq_host_unmap(void *memory)
{
    pthread_mutex_lock(&writer);
    for (size_t i = 0; i < ranges_used; i++) {
        if (ranges[i].end && ranges[i].start == (uintptr_t)memory) {
            ranges[i].end = 0;
            break;
        }
    }
    pthread_mutex_unlock(&writer);
}
