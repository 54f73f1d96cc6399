/*
 * Single pops. Each arrow is a tail call, so that no step saves registers for a later one.
 *
 *   the short path ──▶ pop_rest ──▶ pop_from_empty ──┐
 *                               ──▶ pop_from_host  ──┼──▶ pop_slowly, and the long way of take.c
 *                               ──▶ pop_from_ports ──┘
 */
#include "api/take.h"

/* Added to an outcome, since a seventh argument would rule out a tail call. */
#define ONLY_THAT_SIZE 0x100

static NEVER_INLINE int pop_slowly(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                   int64_t timeout_ns, int so_far)
{
    bool is_empty =
        (so_far & ~ONLY_THAT_SIZE) == EMBERQ_SHORT_EMPTY && !queue->reader.sources.sealed;

    if (is_empty && !timeout_ns)
        return take_report_empty(queue);

    struct want want = {1, capacity, so_far & ONLY_THAT_SIZE ? capacity : ANY_SIZE,
                        .buffer = buffer, .sizes = size};
    int result = take_after(queue, &want, timeout_ns, is_empty);

    return result < 0 ? result : 0;
}

static NEVER_INLINE int pop_from_host(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                      int64_t timeout_ns, int only)
{
    pace_before_pop(&queue->waiter.pace, &queue->reader, timeout_ns);

    int outcome = reader_pop_host(&queue->reader, buffer, capacity, only ? capacity : 0, size);

    return outcome ? pop_slowly(queue, buffer, capacity, size, timeout_ns, outcome + only) : 0;
}

static NEVER_INLINE int pop_from_any_port(emberq *queue, void *buffer, size_t capacity,
                                          size_t *size, int64_t timeout_ns, int only)
{
    struct emberq_short_want want = {buffer, capacity, only ? capacity : 0, size};
    uint32_t left = queue->reader.sources.ring_count;
    int outcome;

    do
        outcome = reader_pop_next_port(&queue->reader, &queue->file, want);
    while (unlikely(outcome == EMBERQ_SHORT_EMPTY && --left));
    if (unlikely(outcome == READER_HOST_IS_NEXT))
        return pop_from_host(queue, buffer, capacity, size, timeout_ns, only);
    return unlikely(outcome) ? pop_slowly(queue, buffer, capacity, size, timeout_ns, outcome + only)
                             : 0;
}

/* One try, for a message that fills the buffer. */
ALWAYS_INLINE int pop_usual_from_port(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                      int64_t timeout_ns, int only)
{
    struct emberq_short_want want = {buffer, capacity, capacity, size};

    if (unlikely(reader_pop_next_port(&queue->reader, &queue->file, want)))
        return pop_from_any_port(queue, buffer, capacity, size, timeout_ns, only);
    return 0;
}

static NEVER_INLINE int pop_from_ports(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                       int64_t timeout_ns, int only)
{
    if (queue->paths.reader.streak) /* or else it is probably polling */
        RETURN_IF_USUAL(capacity,
                        pop_usual_from_port(queue, buffer, capacity, size, timeout_ns, only));
    return pop_from_any_port(queue, buffer, capacity, size, timeout_ns, only);
}

/* The short path has found no stamp. One who polls comes no further than this. */
static NEVER_INLINE int pop_from_empty(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                       int64_t timeout_ns, int only)
{
    reader_look_ahead(&queue->reader, &queue->file.host, queue->paths.reader.head);
    if (!reader_is_at_head(&queue->reader))
        return pop_from_host(queue, buffer, capacity, size, timeout_ns, only);
    if (!timeout_ns && !queue->reader.sources.sealed)
        return take_report_empty(queue);
    return pop_slowly(queue, buffer, capacity, size, timeout_ns, EMBERQ_SHORT_EMPTY + only);
}

/* What is left after the short path. `only` is ONLY_THAT_SIZE or 0. */
ALWAYS_INLINE int pop_rest(emberq *queue, void *buffer, size_t capacity, size_t *size,
                           int64_t timeout_ns, int outcome, int only)
{
    if (likely(outcome == EMBERQ_SHORT_DONE))
        return 0;
    if (outcome == EMBERQ_SHORT_WAKE)
        return bell_wake_next(&queue->file.shared->writable);
    if (outcome == EMBERQ_SHORT_EMPTY)
        return pop_from_empty(queue, buffer, capacity, size, timeout_ns, only);
    if (unlikely(!handle_is_usable(queue) || !buffer || header_takes_calls(&queue->file.header)))
        return pop_slowly(queue, buffer, capacity, size, timeout_ns, outcome + only);
    if (queue->reader.sources.ring_count > 1)
        return pop_from_ports(queue, buffer, capacity, size, timeout_ns, only);
    return pop_from_host(queue, buffer, capacity, size, timeout_ns, only);
}

int emberq_short_pop_rest(emberq *queue, void *value, size_t size, int64_t timeout_ns, int outcome)
{
    return pop_rest(queue, value, size, NULL, timeout_ns, outcome, ONLY_THAT_SIZE);
}

ALWAYS_INLINE int try_short_path(emberq *queue, struct emberq_short_want want)
{
    return likely(queue && want.buffer) ? emberq_short_pop(&queue->paths.reader, want)
                                        : EMBERQ_SHORT_DECLINED;
}

static NEVER_INLINE int pop_any_size(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                     int64_t timeout_ns)
{
    size_t most =
        queue ? lesser(lesser(capacity, queue->paths.reader.most), EMBERQ_SHORT_MESSAGE) : 0;
    int outcome = try_short_path(queue, (struct emberq_short_want){buffer, most, 0, size});

    return pop_rest(queue, buffer, capacity, size, timeout_ns, outcome, 0);
}

/* A buffer of a usual size is probably for a message that fills it. */
ALWAYS_INLINE int pop_usual_size(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                 int64_t timeout_ns)
{
    int outcome =
        try_short_path(queue, (struct emberq_short_want){buffer, capacity, capacity, size});

    if (unlikely(outcome == EMBERQ_SHORT_OTHER_SIZE))
        return pop_any_size(queue, buffer, capacity, size, timeout_ns);
    return pop_rest(queue, buffer, capacity, size, timeout_ns, outcome, 0);
}

int emberq_pop(emberq *queue, void *buffer, size_t capacity, size_t *size, int64_t timeout_ns)
{
    if (queue && unlikely(queue->reader.sources.ring_count > 1))
        return pop_rest(queue, buffer, capacity, size, timeout_ns, EMBERQ_SHORT_DECLINED, 0);
    RETURN_IF_USUAL(capacity, pop_usual_size(queue, buffer, capacity, size, timeout_ns));
    return pop_any_size(queue, buffer, capacity, size, timeout_ns);
}
