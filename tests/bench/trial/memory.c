/* The memory of a trial: what its processes share, and how a peer's ring is cut into slots. */
#include "bench/trial/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void *shared_alloc(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    /* The report itself needs this memory, so it cannot carry the failure. */
    if (memory == MAP_FAILED) {
        fprintf(stderr, "trial: cannot map %zu bytes: %s\n", size, strerror(errno));
        exit(EXIT_FAILURE);
    }
    return memory;
}

size_t ring_slots(size_t slot_size)
{
    size_t slots = 2;

    while (2 * slots * slot_size <= settings.ring)
        slots *= 2;
    return slots;
}
