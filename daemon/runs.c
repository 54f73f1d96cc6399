#include "runs.h"

#include "allocation.h"
#include "core/run.h"

#define MOST_RUNS_KEPT 32

/* The run at that place in the table, if there is one and it has ended. */
static const struct region *ended_run(struct file *file, uint32_t index)
{
    struct region *run;

    file_region(file, index, &run);
    return run && region_phase(run->state) != EMBERQ_REGION_OPEN ? run : NULL;
}

static const struct region *find_oldest_ended(struct file *file, uint32_t *ended)
{
    const struct region *oldest = NULL;

    *ended = 0;
    for (uint32_t index = EMBERQ_RINGS; index < file_regions(file); index++) {
        const struct region *run = ended_run(file, index);

        if (!run)
            continue;
        ++*ended;
        if (!oldest || load_relaxed(&run_entry(file, index)->serial) <
                           load_relaxed(&run_entry(file, oldest->index)->serial))
            oldest = run;
    }
    return oldest;
}

static void drop(struct queue *queue, const struct region *run)
{
    run_drop(&queue->mapping->file, run);
    queue->tending->progress[run->index] = (struct progress){0};
    queue->tending->is_busy = true;
}

/* Old lines must not crowd queues out, so a log leaves as much room as it has taken. */
static bool has_room(const struct queue *queue, uint64_t length)
{
    struct allocation more = {.fd = queue->mapping->file.fd,
                              .length = length + queue->charge.bytes};
    struct refusal unused;

    return allocation_fits(&more, 0) &&
           account_check(queue->charge.account, more.length, NULL, &unused) == 0;
}

int runs_make_room(struct queue *queue, uint64_t length)
{
    uint32_t ended;
    const struct region *oldest = find_oldest_ended(&queue->mapping->file, &ended);

    if (!oldest || (ended < MOST_RUNS_KEPT && tend_find_entry(queue, false) &&
                    (!length || has_room(queue, length))))
        return 0;

    /* What is on its way back may be enough. */
    if (!queue->tending->is_busy)
        drop(queue, oldest);
    return STEP_AGAIN;
}

uint64_t runs_purge(struct queue *queue)
{
    uint64_t lines = 0;

    for (uint32_t index = EMBERQ_RINGS; index < file_regions(&queue->mapping->file); index++) {
        const struct region *run = ended_run(&queue->mapping->file, index);

        if (!run)
            continue;
        lines += side_count(run, SIDE_KERNELS).kept + side_count(run, SIDE_HOST).kept;
        drop(queue, run);
    }
    return lines;
}
