#include "census.h"

#include "common/percent.h"
#include "core/survey.h"
#include "seats.h"

/*
 * Walking a ring gives the true count. For a longer backlog the seats' counts stand in, which miss
 * the last call of a client that was killed in it. Nobody counts for a port, so its walk is longer.
 */
#define HOST_WALK_BYTES (4ULL << 20)
#define PORT_WALK_BYTES (256ULL << 20)

struct tally {
    uint64_t host;     /* waiting in the host ring */
    uint64_t ports;    /* in the other rings */
    uint64_t returned; /* in orphans */
    bool host_is_complete;
};

static void count_holding(struct census *census, struct tally *tally, uint64_t owner,
                          uint64_t count)
{
    uint32_t who = owner_who(owner);

    if (who == EMBERQ_OWNER_ORPHAN) {
        tally->returned += count;
    } else if (who != EMBERQ_OWNER_NONE && who < EMBERQ_SEATS && !(owner & EMBERQ_OWNER_SPENT)) {
        census->held += count;
        census->held_by[who] += count;
    }
}

/* Ends early if the holder lets go and the records are overwritten. */
static uint64_t count_range(const struct region *ring, struct range range, uint64_t *budget)
{
    struct record record;
    uint64_t count = 0;

    for (; *budget && position_before(range.start, range.end) &&
           ring_read(ring, range.start, &record) == RECORD_MESSAGE;
         range.start = record.next, --*budget)
        count++;
    return count;
}

static void count_holds(struct view *view, struct census *census, struct tally *tally)
{
    uint64_t budget = PORT_WALK_BYTES / 16;

    for (uint32_t hold = 1; hold < view_holds(view); hold++) {
        uint64_t owner = load_acquire(&view->shared->holds[hold].owner);
        struct region *ring = NULL;
        struct range range;

        if (hold_read(view, hold, &range))
            view_region(view, range.ring, &ring, NULL);
        if (ring)
            count_holding(census, tally, owner, count_range(ring, range, &budget));
    }
}

static void count_trays(struct view *view, struct census *census, struct tally *tally)
{
    for (uint32_t index = EMBERQ_RINGS; index < EMBERQ_REGIONS; index++) {
        const struct region *tray = view->regions[index];

        for (uint64_t slot = 0; tray && slot < tray->key; slot++)
            count_holding(census, tally, load_relaxed(&tray_entry(tray, slot)->owner), 1);
    }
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

static int count_ring(struct mapping *mapping, uint32_t index, struct census *census,
                      struct tally *tally)
{
    const struct watch *watch = &mapping->watches[index];
    struct view *view = &mapping->view;
    struct region *ring;
    uint64_t state;
    int found = view_region(view, index, &ring, &state);

    if (!ring)
        return found;

    uint64_t freed = ring_reclaim(view, ring);
    struct walk walk = walk_begin(ring, state);
    uint64_t end = index ? walk.position : walk.limit;
    uint64_t furthest = walk.position + EMBERQ_POSITION(index ? PORT_WALK_BYTES : HOST_WALK_BYTES);
    bool is_complete = !position_before(furthest, walk.limit);
    uint64_t position;
    uint32_t size;

    if (!is_complete)
        walk.limit = index ? furthest : walk.position;
    walk.hops |= watch->has_hole;
    while ((found = walk_next(&walk, &position, &size)) > 0) {
        ++*(index ? &tally->ports : &tally->host);
        if (index)
            end = walk.position;
    }
    if (index == 0)
        tally->host_is_complete = is_complete;
    if (watch->seat && position_before(end, watch->end))
        end = watch->end; /* it has had many looks to get through a long backlog */
    count_room(census, position_before(freed, end) ? EMBERQ_BYTES(end - freed) : 0, ring->size);
    return found;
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
    const struct emberq_shared *shared = mapping->view.shared;

    census->purged = load_relaxed(&shared->seats[EMBERQ_DAEMON_SEAT].popped);
    for (uint32_t index = 1; index < view_seats(&mapping->view); index++) {
        const struct emberq_seat *seat = &shared->seats[index];

        census->pushed += load_relaxed(&seat->pushed) + load_relaxed(&seat->from_ports);
        if (index != EMBERQ_DAEMON_SEAT)
            census->popped += load_relaxed(&seat->popped);
        if (mapping->occupied[index] && load_acquire(&seat->state) == EMBERQ_SEAT_TAKEN)
            list_client(census, seat, index);
    }
}

int census_take(struct queue *queue, void *census)
{
    struct view *view = &queue->mapping->view;
    struct census *result = census;
    struct tally tally = {0};
    int error = seats_sweep(queue, NULL);

    if (error)
        return error;

    /* Against the way that messages travel, so that none is counted twice. */
    count_seats(queue->mapping, result);
    count_trays(view, result, &tally);
    count_holds(view, result, &tally);
    for (uint32_t index = 0; !error && index < view_rings(view); index++)
        error = count_ring(queue->mapping, index, result, &tally);

    uint64_t elsewhere = result->popped + result->purged + result->held + tally.returned;

    if (!tally.host_is_complete && result->pushed > elsewhere)
        tally.host = result->pushed - elsewhere;
    result->pushed += tally.ports;
    result->messages = tally.host + tally.ports + tally.returned;
    result->producer_deaths = load_relaxed(&view->shared->producer_deaths);
    result->consumer_deaths = load_relaxed(&view->shared->consumer_deaths);
    result->seals = load_relaxed(&view->shared->seals);
    result->sealed = view_is_sealed(view);
    result->ended = survey_has_ended(view);
    return error;
}
