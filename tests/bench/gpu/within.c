/*
 * Queues within the device: emberq's FIFO, and two home-made rings. In each lap every thread pushes
 * a label and then pops any one, so none of the queues is ever full or empty.
 */
#include <emberq/fifo.h>
#include <emberq/gpu.h>

#include "bench/gpu/bench.h"

#define SLOTS (2UL * MAX_SENDERS)

enum {
    EMPTY,
    LOCKED,
    VALID
};

struct ring {
    uint64_t tail, unused0[15];
    uint64_t head, unused1[15];
    uint32_t states[SLOTS];
    struct label labels[SLOTS];
};

struct churn {
    struct receipt *receipt;
    void *memory;
    emberq_fifo fifo;
    uint32_t laps;
};

#define LOAD(word, order) emberq_atomic_load(word, order, EMBERQ_SCOPE_DEVICE)
#define PUBLISH(word, value) emberq_atomic_store(word, value, EMBERQ_RELEASE, EMBERQ_SCOPE_DEVICE)
#define SWAPS(word, from, to, order)                                                               \
    (emberq_atomic_cas(word, from, to, order, EMBERQ_SCOPE_DEVICE) == (from))

EMBERQ_KERNEL(churn_fifo, struct churn, job)
{
    struct receipt receipt = {0, 0, 0};

    for (uint32_t lap = 0; lap < job.laps; lap++) {
        struct label label = label_make((uint32_t)emberq_grid_thread(), lap);

        if (emberq_fifo_push(job.fifo, &label, 0) == 0 && emberq_fifo_pop(job.fifo, &label, 0) == 0)
            receipt_add(&receipt, label);
    }
    receipt_report(job.receipt, receipt);
}

/* Both rings wait in loops that turn on a vote, or the lanes of a wave could hang each other. */
EMBERQ_INLINE int any_waits(emberq_u64 lanes, int waits)
{
    if (!emberq_wave_ballot(lanes, waits))
        return 0;
    emberq_gpu_sleep(0);
    return 1;
}

/* The usual design: a CAS moves the tail or the head, and another locks the slot. */
EMBERQ_INLINE void cas_ring_use(emberq_u64 lanes, struct ring *ring, struct label *label,
                                int pushes)
{
    uint64_t *end = pushes ? &ring->tail : &ring->head;
    uint64_t at = 0;
    int has_place = 0;
    int waits = 1;

    do {
        if (!has_place) {
            at = LOAD(end, EMBERQ_RELAXED);
            has_place = SWAPS(end, at, at + 1, EMBERQ_RELAXED);
        }
        if (has_place && waits &&
            SWAPS(&ring->states[at % SLOTS], pushes ? EMPTY : VALID, LOCKED, EMBERQ_ACQUIRE)) {
            if (pushes)
                ring->labels[at % SLOTS] = *label;
            else
                *label = ring->labels[at % SLOTS];
            PUBLISH(&ring->states[at % SLOTS], pushes ? VALID : EMPTY);
            waits = 0;
        }
    } while (any_waits(lanes, waits));
}

/* The least that works: a ticket, and a turn for each slot. It can neither fail nor time out. */
EMBERQ_INLINE void ticket_ring_use(emberq_u64 lanes, struct ring *ring, struct label *label,
                                   int pushes)
{
    uint64_t ticket = emberq_wave_increment(pushes ? &ring->tail : &ring->head, EMBERQ_RELAXED,
                                            EMBERQ_SCOPE_DEVICE);
    uint32_t turn = (uint32_t)(ticket / SLOTS * 2) + !pushes;
    int waits = 1;

    do {
        if (waits && LOAD(&ring->states[ticket % SLOTS], EMBERQ_ACQUIRE) == turn) {
            if (pushes)
                ring->labels[ticket % SLOTS] = *label;
            else
                *label = ring->labels[ticket % SLOTS];
            PUBLISH(&ring->states[ticket % SLOTS], turn + 1);
            waits = 0;
        }
    } while (any_waits(lanes, waits));
}

#define RING_KERNEL(name, use)                                                                     \
    EMBERQ_KERNEL(name, struct churn, job)                                                         \
    {                                                                                              \
        struct receipt receipt = {0, 0, 0};                                                        \
        emberq_u64 lanes = emberq_wave_active();                                                   \
                                                                                                   \
        for (uint32_t lap = 0; lap < job.laps; lap++) {                                            \
            struct label label = label_make((uint32_t)emberq_grid_thread(), lap);                  \
                                                                                                   \
            use(lanes, (struct ring *)job.memory, &label, 1);                                      \
            use(lanes, (struct ring *)job.memory, &label, 0);                                      \
            receipt_add(&receipt, label);                                                          \
        }                                                                                          \
        receipt_report(job.receipt, receipt);                                                      \
    }

RING_KERNEL(churn_cas_ring, cas_ring_use)
RING_KERNEL(churn_ticket_ring, ticket_ring_use)

enum design {
    FIFO,
    CAS_RING,
    TICKET_RING
};

static struct timing churn(enum design design, uint32_t blocks, uint32_t laps)
{
    struct churn job = {NULL, NULL, {0, 0, 0, 0, 0, 0}, laps};
    struct receipt receipt = {0, 0, 0};
    emberq_stream stream;
    void *memory = NULL;

    bench_check(emberq_stream_create(&stream));
    bench_check(emberq_device_allocate(&memory, sizeof receipt));
    bench_check(emberq_device_allocate(
        &job.memory,
        design == FIFO ? emberq_fifo_bytes(sizeof(struct label), SLOTS) : sizeof(struct ring)));
    job.receipt = (struct receipt *)memory;
    job.fifo = emberq_fifo_at(job.memory, sizeof(struct label), SLOTS);

    double started = bench_now();

    bench_check(design == FIFO ? EMBERQ_LAUNCH(stream, churn_fifo, blocks, BLOCK, &job)
                : design == CAS_RING
                    ? EMBERQ_LAUNCH(stream, churn_cas_ring, blocks, BLOCK, &job)
                    : EMBERQ_LAUNCH(stream, churn_ticket_ring, blocks, BLOCK, &job));
    bench_check(emberq_stream_copy(stream, &receipt, job.receipt, sizeof receipt));

    struct timing timing = bench_timed(started, receipt.count);

    bench_verify(receipt, blocks * BLOCK, laps);
    emberq_stream_destroy(stream);
    emberq_device_free(job.memory);
    emberq_device_free(job.receipt);
    return timing;
}

struct timing within_by_fifo(uint32_t laps)
{
    return churn(FIFO, many_threads / BLOCK, laps);
}

/* Only one CAS succeeds in each round trip, so more threads make this ring slower. */
struct timing within_by_cas(uint32_t laps)
{
    return churn(CAS_RING, 1, laps);
}

struct timing within_by_tickets(uint32_t laps)
{
    return churn(TICKET_RING, many_threads / BLOCK, laps);
}
