#include "core/cells.h"

#include <sys/mman.h>
#include <unistd.h>

size_t cells_length(uint32_t slots)
{
    size_t page = sysconf(_SC_PAGESIZE);

    return (slots * sizeof(struct emberq_cell) + page - 1) / page * page;
}

struct emberq_cell *cells_new(uint32_t slots)
{
    void *cells =
        mmap(NULL, cells_length(slots), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (cells == MAP_FAILED)
        return NULL;
    madvise(cells, cells_length(slots), MADV_DONTFORK);
    return cells;
}

void cells_free(struct emberq_cell *cells, uint32_t slots)
{
    munmap(cells, cells_length(slots));
}
