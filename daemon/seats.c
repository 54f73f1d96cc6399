#include "seats.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "common/clock.h"
#include "core/bell.h"
#include "core/hold.h"
#include "core/recover.h"
#include "core/step.h"
#include "log.h"

#define MARK_RESERVATION 1 /* as in a seat's `pushing` */
#define MARK_HOLD 2

static struct flock seat_lock(uint32_t seat)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = seat, .l_len = 1};
}

/* In doubt it is alive: slow is never taken for dead. */
static bool seat_is_locked(const struct file *file, uint32_t seat)
{
    struct flock lock = seat_lock(seat);

    return fcntl(file->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

bool seats_are_taken(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = EMBERQ_SEATS};

    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void set_occupied(struct mapping *mapping, uint32_t seat, bool occupied)
{
    mapping->occupants += occupied - mapping->occupied[seat];
    mapping->occupied[seat] = occupied;
}

/* The counts stay: they are the queue's statistics. */
static void seat_prepare(struct file *file, uint32_t index, const struct peer *peer)
{
    struct emberq_seat *seat = &file->shared->seats[index];

    raise_high_water(&file->shared->seats_used, index + 1);
    store_relaxed(&seat->role, 0);
    store_relaxed(&seat->port_status, 0);
    store_relaxed(&seat->visiting[0], 0);
    store_relaxed(&seat->visiting[1], 0);
    store_relaxed(&seat->shows_visits, 0);
    store_relaxed(&seat->pid, peer->pid);
    store_relaxed(&seat->uid, peer->uid);
    store_relaxed(&seat->command[0], '\0');
    store_release(&seat->state, EMBERQ_SEAT_TAKEN); /* [seat] */
    STEP(seat_given);
}

int seats_take(struct queue *queue, struct seating *wanted)
{
    struct mapping *mapping = queue->mapping;
    int error = seats_sweep(queue, NULL);

    for (int i = 0; !error && i < 2; i++) {
        int fd = queue_open_file(queue);

        if (fd < 0)
            error = fd == -ENOENT ? queue_set_damage(queue, -EBADMSG, "its file is gone") : fd;
        else
            wanted->fds[i] = fd;
    }
    for (uint32_t seat = EMBERQ_DAEMON_SEAT + 1; !error && seat < EMBERQ_SEATS; seat++) {
        struct flock lock = seat_lock(seat);

        if (mapping->occupied[seat] || fcntl(wanted->fds[1], F_OFD_SETLK, &lock) < 0)
            continue;
        set_occupied(mapping, seat, true);
        seat_prepare(&mapping->file, seat, wanted->peer);
        wanted->seat = seat;
        return 0;
    }
    return error ? error : -EDQUOT;
}

static void count_death(struct queue *queue, struct emberq_seat *seat)
{
    struct emberq_shared *shared = queue->mapping->file.shared;
    uint32_t role = load_relaxed(&seat->role);

    if (load_acquire(&seat->state) != EMBERQ_SEAT_TAKEN) /* [seat] */
        return;
    store_release(&seat->state, EMBERQ_SEAT_LEFT); /* [seat] */
    tally(&shared->producer_deaths, (role & EMBERQ_PUSH) != 0);
    tally(&shared->consumer_deaths, (role & EMBERQ_POP) != 0);
    if (role)
        log_line(LOG_INFO, "queue '%s': %s %u ended without closing it; recovering", queue->name,
                 role & EMBERQ_PUSH ? "producer" : "consumer", load_relaxed(&seat->pid));
}

static int recover_seat(struct queue *queue, uint32_t index, const bool *alive)
{
    struct file *file = &queue->mapping->file;
    struct emberq_seat *seat = &file->shared->seats[index];

    count_death(queue, seat);
    STEP(recover_begun);

    int error = recover_holdings(file, index);
    bool finished = !error && recover_hole(file, index, alive);

    if (!error)
        error = recover_loose_ends(file, index);
    STEP(recover_done);
    if (finished && !error) {
        store_release(&seat->state, EMBERQ_SEAT_FREE); /* [seat] */
        set_occupied(queue->mapping, index, false);
    }
    return error;
}

/* A claim that has lost, or is not yet decided, keeps `freed` back just as one that has won. */
static bool hold_pins(const struct file *file, uint32_t hold, uint64_t *start)
{
    uint64_t claim = load_acquire(&file->shared->holds[hold].claim);                 /* [hold] */
    uint64_t freed = load_acquire(&file->shared->counters[claim_ring(claim)].freed); /* [freed] */

    *start = position_of(load_acquire(&file->shared->holds[hold].start)); /* [hold] */
    return claim && !position_before(*start, freed);
}

/* Pushes and pops read no clock, so ages come from seeing the same thing in sweep after sweep. */
static int note_obstacles(struct mapping *mapping, const struct watch *watches)
{
    const struct file *file = &mapping->file;
    uint32_t seats = file_seats(file);
    uint64_t marks[EMBERQ_SEATS];
    int64_t now = monotonic_ns();

    if (seats > mapping->obstacle_count) {
        struct obstacle *grown = realloc(mapping->obstacles, seats * sizeof *grown);

        if (!grown)
            return -ENOMEM;
        for (mapping->obstacles = grown; mapping->obstacle_count < seats;)
            grown[mapping->obstacle_count++] = (struct obstacle){0};
    }
    for (uint32_t seat = 0; seat < seats; seat++)
        marks[seat] = load_relaxed(&file->shared->seats[seat].pushing);
    for (const struct watch *watch = watches; watch < watches + EMBERQ_RINGS; watch++)
        if (watch->has_hole)
            marks[watch->seat] = watch->end | MARK_RESERVATION;
    for (uint32_t hold = 1; hold < file_holds(file); hold++) {
        uint32_t seat = owner_who(load_acquire(&file->shared->holds[hold].owner)); /* [owner] */
        uint64_t start;

        if (seat < seats && !(marks[seat] & MARK_RESERVATION) && hold_pins(file, hold, &start) &&
            (!marks[seat] || position_before(start, position_of(marks[seat]))))
            marks[seat] = start | MARK_HOLD;
    }
    for (uint32_t seat = 0; seat < seats; seat++)
        if (mapping->obstacles[seat].mark != marks[seat])
            mapping->obstacles[seat] = (struct obstacle){marks[seat], now};
    return 0;
}

const char *seat_obstacle(const struct mapping *mapping, uint32_t seat, uint64_t *milliseconds)
{
    if (seat >= mapping->obstacle_count || !mapping->obstacles[seat].mark)
        return NULL;
    *milliseconds = (monotonic_ns() - mapping->obstacles[seat].since) / 1000000;
    return mapping->obstacles[seat].mark & MARK_RESERVATION ? "reservation" : "hold";
}

uint64_t seat_full_ms(const struct queue *queue, uint32_t seat)
{
    const struct watch *watches = queue->tending->watches;

    for (const struct watch *watch = watches; watch < watches + EMBERQ_RINGS; watch++)
        if (watch->seat == seat && watch->full_since)
            return (monotonic_ns() - watch->full_since) / 1000000 + 1;
    return 0;
}

int seats_sweep(struct queue *queue, void *unused)
{
    struct mapping *mapping = queue->mapping;
    bool alive[EMBERQ_SEATS] = {false};
    uint32_t dead[EMBERQ_SEATS];
    uint32_t dead_count = 0;

    (void)unused;
    for (uint32_t seat = 1, left = mapping->occupants; left; seat++) {
        if (!mapping->occupied[seat])
            continue;
        left--;
        alive[seat] = seat != EMBERQ_DAEMON_SEAT && seat_is_locked(&mapping->file, seat);
        if (!alive[seat])
            dead[dead_count++] = seat;
    }
    for (uint32_t i = 0; i < dead_count; i++) {
        int error = recover_seat(queue, dead[i], alive);

        if (error)
            return error;
    }

    int error = tend_regions(queue);

    /* Another client, whose part it is to wake the next writer, may have been stopped. */
    if (mapping->occupants > 1 && (!(load_relaxed(&mapping->file.shared->writable) & 1) ||
                                   load_relaxed(&mapping->file.shared->turn)))
        bell_wake_one(&mapping->file.shared->writable, UINT32_MAX);
    return error ? error : note_obstacles(mapping, queue->tending->watches);
}

int seats_take_over(struct queue *queue, void *unused)
{
    struct mapping *mapping = queue->mapping;
    const struct file *file = &mapping->file;

    for (uint32_t seat = 1; seat < file_seats(file); seat++)
        set_occupied(mapping, seat, load_acquire(&file->shared->seats[seat].state)); /* [seat] */

    /* The last daemon died like any client, perhaps in a purge or short of a wake. */
    set_occupied(mapping, EMBERQ_DAEMON_SEAT, true);

    int error = seats_sweep(queue, unused);

    return error ? error : tend_trim(queue, unused);
}
