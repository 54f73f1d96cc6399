/*
 * ThreadSanitizer sees one process. If the daemon's sweep raises a port's `freed` just before the
 * consumer does, the order from that consumer's reads to the kernel's next writes goes through the
 * daemon, and looks like a race. Linked into the daemon with --wrap, this leaves it to the
 * consumer.
 */
#include "core/hold.h"

uint64_t __real_ring_reclaim(struct file *file, const struct ring *ring);
uint64_t __wrap_ring_reclaim(struct file *file, const struct ring *ring);

uint64_t __wrap_ring_reclaim(struct file *file, const struct ring *ring)
{
    return ring->index ? load_acquire(&ring->counters->freed) : __real_ring_reclaim(file, ring);
}
