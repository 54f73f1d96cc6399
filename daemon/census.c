#include "census.h"

#include "allocation.h"
#include "common/percent.h"
#include "core/inbox.h"
#include "core/inspect.h"
#include "core/run.h"
#include "core/seal.h"
#include "seats.h"

/*
 * Walking a ring gives the true count. For a longer backlog the seats' counts stand in, which miss
 * the last call of a client that was killed in it. Nobody counts for a port, so its walk is longer.
 */
#define HOST_WALK_BYTES (4ULL << 20)
#define PORT_WALK_BYTES (256ULL << 20)
#define CLAIMED_MAX (16ULL << 20)

struct tally {
    struct census *census;
    const struct file *calls; /* the file of a call queue, or NULL */
    uint64_t stale;           /* requests that were seen to have no caller */
    uint64_t host;            /* waiting in the host ring */
    uint64_t ports;           /* in the other rings */
    uint64_t returned;        /* in orphans */
    uint64_t in_holds;        /* whoever owns them */
    uint64_t end;             /* of the last message in a port's ring */
    bool host_is_complete;
};

static int count_message(void *context, const struct sighting *seen)
{
    struct tally *tally = context;
    uint32_t who = owner_who(seen->owner);

    if (tally->calls)
        tally->stale += !envelope_has_caller(tally->calls, envelope_read(seen->data, seen->size));
    if (!seen->owner) {
        ++*(seen->ring->index ? &tally->ports : &tally->host);
        tally->end = seen->position + position_span(seen->size);
    } else if (who == EMBERQ_OWNER_ORPHAN) {
        tally->returned++;
    } else if (who < EMBERQ_SEATS) {
        tally->census->held++;
        tally->census->held_by[who]++;
    }
    return seen->hold && ++tally->in_holds > CLAIMED_MAX;
}

static void count_room(struct census *census, uint64_t used, uint64_t size)
{
    if (used > size)
        used = size;
    if (percent_of(used, size) > census->fill)
        census->fill = percent_of(used, size);
    census->used += used;
    census->capacity += size;
}

static int count_ring(struct queue *queue, uint32_t index, struct census *census,
                      struct tally *tally)
{
    const struct watch *watch = &queue->tending->watches[index];
    struct file *file = &queue->mapping->file;
    const struct ring *ring;
    int error = file_ring(file, index, &ring);

    if (!ring)
        return error;

    uint64_t freed = ring_reclaim(file, ring);
    struct walk walk = walk_begin(ring);
    uint64_t tail = walk.limit;

    walk.hops |= watch->has_hole || watch->is_behind;
    tally->ports += watch_skip(watch, &walk);

    uint64_t furthest = walk.position + EMBERQ_POSITION(index ? PORT_WALK_BYTES : HOST_WALK_BYTES);
    bool is_complete = !position_before(furthest, walk.limit);

    if (watch->is_behind)
        walk.limit = position_at_most(watch->end, walk.limit);
    else if (!is_complete)
        walk.limit = index ? furthest : walk.position;
    tally->end = walk.position;
    error = inspect_walk(&walk, count_message, tally);

    uint64_t end = index ? tally->end : tail;

    if (index == 0)
        tally->host_is_complete = is_complete;
    count_room(census, position_before(freed, end) ? EMBERQ_BYTES(end - freed) : 0, ring->size);
    return error;
}

static void list_client(struct census *census, const struct emberq_seat *seat, uint32_t index)
{
    struct census_client *client = &census->clients[census->client_count++];

    client->seat = index;
    client->pid = load_relaxed(&seat->pid);
    client->uid = load_relaxed(&seat->uid);
    client->role = load_relaxed(&seat->role);
    for (size_t i = 0; i + 1 < sizeof client->command; i++)
        client->command[i] = load_relaxed(&seat->command[i]);
    text_make_printable(client->command);
}

static void count_seats(const struct mapping *mapping, struct census *census)
{
    const struct emberq_shared *shared = mapping->file.shared;

    census->purged = load_relaxed(&shared->seats[EMBERQ_DAEMON_SEAT].popped);
    for (uint32_t index = 1; index < file_seats(&mapping->file); index++) {
        const struct emberq_seat *seat = &shared->seats[index];

        census->pushed += load_relaxed(&seat->pushed) + load_relaxed(&seat->from_ports);
        if (index != EMBERQ_DAEMON_SEAT)
            census->popped += load_relaxed(&seat->popped);
        if (mapping->occupied[index] &&
            load_acquire(&seat->state) == EMBERQ_SEAT_TAKEN) /* [seat] */
            list_client(census, seat, index);
    }
}

static int count_queue(struct queue *queue, struct census *census)
{
    struct file *file = &queue->mapping->file;
    struct tally tally = {census, .calls = header_takes_calls(&file->header) ? file : NULL};
    int error = inspect_claimed(file, count_message, &tally);

    error = error < 0 ? error : 0;
    for (uint32_t index = 0; !error && index < file_rings(file); index++)
        error = count_ring(queue, index, census, &tally);

    uint64_t elsewhere = census->popped + census->purged + census->held + tally.returned;

    if (!tally.host_is_complete && census->pushed > elsewhere)
        tally.host = census->pushed - elsewhere;
    census->pushed += tally.ports;
    census->messages = tally.host + tally.ports + tally.returned;
    census->calls = census->messages + census->held;
    census->calls -= lesser(census->calls, tally.stale);
    census->inboxes = file_inboxes(file);
    census->seals = load_relaxed(&file->shared->seals);
    census->sealed = seal_is_set(file);
    census->ended = stream_has_ended(file);
    return error;
}

/* Its lines count as messages. */
static int count_log(struct file *file, struct census *census)
{
    int error = 0;

    census->pushed = load_relaxed(&file->shared->dropped_lines);
    for (uint32_t index = EMBERQ_RINGS; !error && index < file_regions(file); index++) {
        struct region *run;

        error = file_region(file, index, &run);
        for (enum side side = 0; run && side < SIDES; side++) {
            struct side_count count = side_count(run, side);

            census->pushed += count.written;
            census->messages += count.kept;
            count_room(census, count.used, run->run.size);
        }
    }
    return error;
}

int census_take(struct queue *queue, void *census)
{
    struct file *file = &queue->mapping->file;
    struct census *result = census;
    int error = seats_sweep(queue, NULL);

    if (error)
        return error;
    if (result->may_wait && queue->tending->is_counting)
        return STEP_AGAIN;
    count_seats(queue->mapping, result);
    result->producer_deaths = load_relaxed(&file->shared->producer_deaths);
    result->consumer_deaths = load_relaxed(&file->shared->consumer_deaths);
    return header_is_log(&queue->header) ? count_log(file, result) : count_queue(queue, result);
}
