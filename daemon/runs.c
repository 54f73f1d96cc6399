#include "runs.h"

#include <errno.h>

#include "core/run.h"
#include "seats.h"

#define MOST_RUNS_KEPT 32

struct ended {
    uint32_t count;
    uint64_t bytes;
    const struct region *next; /* to go: one with no lines, or else the oldest */
};

/* The run at that place in the table, if there is one and it has ended. */
static const struct region *ended_run(struct file *file, uint32_t index)
{
    struct region *run;

    file_region(file, index, &run);
    return run && region_phase(run->state) != EMBERQ_REGION_OPEN ? run : NULL;
}

static uint64_t lines_kept(const struct region *run)
{
    return side_count(run, SIDE_KERNELS).kept + side_count(run, SIDE_HOST).kept;
}

static struct ended find_ended(struct file *file)
{
    struct ended ended = {0};
    uint64_t least = UINT64_MAX;

    for (uint32_t index = EMBERQ_RINGS; index < file_regions(file); index++) {
        const struct region *run = ended_run(file, index);

        if (!run)
            continue;

        uint64_t worth =
            load_relaxed(&run_entry(file, index)->serial) | (lines_kept(run) ? 1ULL << 63 : 0);

        ended.count++;
        ended.bytes += run->length;
        if (worth <= least) {
            least = worth;
            ended.next = run;
        }
    }
    return ended;
}

static void drop(struct queue *queue, const struct region *run)
{
    run_drop(&queue->mapping->file, run);
    queue->tending->progress[run->index] = (struct progress){0};
    queue->tending->is_busy = true;
}

/* Whether there would be room for it, once its account had `freed` bytes less. */
static bool would_fit(struct allocation wanted, uint64_t freed)
{
    struct account *account = wanted.charge.account;
    struct refusal unused;

    return allocation_fits(&wanted, freed) &&
           !account_check(account, wanted.length,
                          &(struct charge){account, lesser(freed, account->memory)}, &unused);
}

/* Old lines must not crowd queues out, so a log leaves as much room as it has taken. */
static bool needs_memory_of(const struct queue *queue, struct ended ended, uint64_t length)
{
    struct allocation run = {
        .charge.account = queue->charge.account, .fd = queue->mapping->file.fd, .length = length};
    struct allocation with_spare = run;

    with_spare.length += queue->charge.bytes;
    return length && !would_fit(with_spare, 0) && would_fit(run, ended.bytes);
}

int runs_make_room(struct queue *queue, uint64_t length)
{
    struct ended ended = find_ended(&queue->mapping->file);

    if (!ended.next || (ended.count < MOST_RUNS_KEPT && tend_find_entry(queue, false) &&
                        !needs_memory_of(queue, ended, length)))
        return 0;

    /* What is on its way back may be enough. */
    if (!queue->tending->is_busy)
        drop(queue, ended.next);
    return STEP_AGAIN;
}

/* Returns STEP_AGAIN while memory is on its way back. */
static int measure_ended(struct queue *queue, void *bytes)
{
    uint64_t before = queue->charge.bytes;
    int error = seats_sweep(queue, NULL);

    *(uint64_t *)bytes = error ? 0 : find_ended(&queue->mapping->file).bytes;
    return error ? error : queue->tending->is_busy || queue->charge.bytes < before ? STEP_AGAIN : 0;
}

static int drop_next(struct queue *queue, void *unused)
{
    const struct region *run = find_ended(&queue->mapping->file).next;

    (void)unused;
    if (run)
        drop(queue, run);
    return 0;
}

static bool may_give_way(const struct request *request, const struct queue *queue)
{
    return header_is_log(&queue->header) &&
           queue->charge.account == request->allocation.charge.account &&
           queue->length > header_file_length(&queue->header) &&
           peer_may_manage(request->peer, &queue->access);
}

/* A tmpfs numbers its files in order, so the oldest log gives first. */
int runs_give_way(struct request *request, int error)
{
    struct queue *oldest = NULL;
    uint64_t all = 0;

    if ((error != -EDQUOT && error != -ENOSPC) || !request->allocation.length ||
        request->allocation.charge.bytes || would_fit(request->allocation, 0))
        return error;
    for (size_t i = 0; i < request->store->count; i++) {
        struct queue *queue = request->store->queues[i];
        uint64_t bytes = 0;

        if (!may_give_way(request, queue))
            continue;

        int result = queue_use(queue, measure_ended, &bytes);

        queue_release(queue);
        if (result == STEP_AGAIN)
            return result;
        all += bytes;
        oldest = bytes && (!oldest || queue->inode < oldest->inode) ? queue : oldest;
    }
    if (!oldest || !would_fit(request->allocation, all))
        return error;

    int result = queue_use(oldest, drop_next, NULL);

    queue_release(oldest);
    return result ? error : STEP_AGAIN;
}

uint64_t runs_purge(struct queue *queue)
{
    uint64_t lines = 0;

    for (uint32_t index = EMBERQ_RINGS; index < file_regions(&queue->mapping->file); index++) {
        const struct region *run = ended_run(&queue->mapping->file, index);

        if (!run)
            continue;
        lines += lines_kept(run);
        drop(queue, run);
    }
    return lines;
}
