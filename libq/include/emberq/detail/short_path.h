/*
 * The short path: one copied message into the host ring, or out of it. The library runs this code,
 * and so does every program that uses emberq_push_value() or emberq_pop_value(). Not an interface.
 *
 * Each side bets that its counter is where it left it, and goes straight to the CAS, which fails if
 * it is not. Anything unusual is left to the library, which then brings the path up to date.
 *
 * Programs have this code compiled in, so a handle begins with `struct emberq_short_paths` for
 * ever. A library that cannot keep to it closes both paths, and then gets every call.
 */
#ifndef EMBERQ_DETAIL_SHORT_PATH_H
#define EMBERQ_DETAIL_SHORT_PATH_H

/* Whoever includes emberq.h gets this code, in any dialect and with any warnings. */
#ifndef EMBERQ_OWN_BUILD
#pragma GCC system_header
#endif

#include <stddef.h>

#include <emberq/detail/layout.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EMBERQ_SHORT static __inline__ __attribute__((always_inline))
#define EMBERQ_SELDOM(condition) __builtin_expect(!!(condition), 0)

/* Names a step of the protocol. The crash tests define it, to stop or kill a process there. */
#ifndef EMBERQ_STEP
#define EMBERQ_STEP(name) ((void)0)
#endif

/*
 * Consumers read records before they own them, and discard what they read if `head` has moved, as
 * the readers of a sequence lock do. ThreadSanitizer is told so.
 */
#ifdef EMBERQ_THREAD_SANITIZER
void AnnotateIgnoreReadsBegin(const char *file, int line);
void AnnotateIgnoreReadsEnd(const char *file, int line);
#define EMBERQ_SPECULATION(edge) AnnotateIgnoreReads##edge(__FILE__, __LINE__)
#else
#define EMBERQ_SPECULATION(edge) ((void)0)
#endif

/* A call to memcpy costs more than a message of up to this many bytes does. */
#define EMBERQ_SHORT_MESSAGE 128

struct emberq_short_ring {
    char *data;
    emberq_u64 mask; /* its size, less one */
    emberq_u64 salt;
};

struct emberq_short_writer {
    struct emberq_shared *shared;
    struct emberq_seat *seat;
    struct emberq_short_ring ring;
    emberq_u64 tail;       /* as last seen, with no tag */
    emberq_u64 limit;      /* `freed` plus the ring's size, as last seen; never before `tail` */
    emberq_u64 least_size; /* of a message: 0, or that of the queue's records */
    emberq_u64 sizes;      /* so many from there on may take the path; 0 closes it */
    emberq_u64 ahead;      /* how far in front of its record a push asks for cache lines */
};

struct emberq_short_reader {
    struct emberq_shared *shared;
    struct emberq_seat *seat;
    struct emberq_short_ring ring;
    emberq_u64 head;    /* as last seen, with no tag */
    emberq_u64 limit;   /* the path is closed from here on */
    emberq_u64 changes; /* while the queue's count is this, only the host ring has messages */
    emberq_u64 streak;  /* messages since it last found the queue empty, or met a rival */
    emberq_u64 most;    /* bytes of a message that may take the path */
};

struct emberq_short_paths {
    struct emberq_short_writer writer;
    struct emberq_short_reader reader;
};

/* How a path ended. The library does what is left of the call, unless that is nothing. */
#define EMBERQ_SHORT_DONE 0
#define EMBERQ_SHORT_WAKE 1 /* done, but the other side may be asleep */
#define EMBERQ_SHORT_LOST 2 /* the bet */
#define EMBERQ_SHORT_EMPTY 3
#define EMBERQ_SHORT_OTHER_SIZE 4
#define EMBERQ_SHORT_DECLINED 5

struct emberq;

EMBERQ_API int emberq_short_push_rest(struct emberq *queue, const void *value, size_t size,
                                      emberq_i64 timeout_ns, int outcome);
EMBERQ_API int emberq_short_pop_rest(struct emberq *queue, void *value, size_t size,
                                     emberq_i64 timeout_ns, int outcome);

/* nvcc never says so, but all that it compiles are values. */
#ifdef __NVCC__
#define EMBERQ_SHORT_IS_CONSTANT(size) 1
#else
#define EMBERQ_SHORT_IS_CONSTANT(size) __builtin_constant_p(size)
#endif

/* Two moves that may overlap cover any size from `width` to twice that. */
EMBERQ_SHORT void emberq_short_copy_ends(char *to, const char *from, size_t size, size_t width)
{
    __builtin_memcpy(to + size - width, from + size - width, width);
    __builtin_memcpy(to, from, width);
}

EMBERQ_SHORT void emberq_short_copy(char *to, const char *from, size_t size)
{
    if (EMBERQ_SHORT_IS_CONSTANT(size)) {
        __builtin_memcpy(to, from, size);
        return;
    }

    /* Or gcc, with little optimisation, warns of wide moves that a small value's size rules out. */
    __asm__("" : "+r"(to), "+r"(from));
    if (size > 32) {
        if (size <= 64)
            emberq_short_copy_ends(to, from, size, 32);
        else if (size <= EMBERQ_SHORT_MESSAGE)
            emberq_short_copy_ends(to, from, size, 64);
        else
            __builtin_memcpy(to, from, size);
    } else if (size >= 8) {
        if (size >= 16)
            emberq_short_copy_ends(to, from, size, 16);
        else
            emberq_short_copy_ends(to, from, size, 8);
    } else if (size >= 4) {
        emberq_short_copy_ends(to, from, size, 4);
    } else if (size) {
        emberq_short_copy_ends(to, from, size, 1);
        to[size / 2] = from[size / 2];
    }
}

EMBERQ_SHORT struct emberq_record *emberq_short_record(const struct emberq_short_ring *ring,
                                                       emberq_u64 position)
{
    return (struct emberq_record *)(ring->data + (EMBERQ_BYTES(position) & ring->mask));
}

EMBERQ_SHORT void emberq_short_own(const char *line)
{
#ifdef __x86_64__ /* where the builtin asks only to read, unless the compiler is given -mprfchw */
    __asm__("prefetchw %0" : : "m"(*line));
#else
    __builtin_prefetch(line, 1);
#endif
}

/* Asks to own the cache lines that a short record of this size would have, `ahead` of this one. */
EMBERQ_SHORT void emberq_short_expect(const struct emberq_record *record, emberq_u64 ahead,
                                      size_t size)
{
    const char *line = (const char *)record + ahead;

    if (size > EMBERQ_SHORT_MESSAGE)
        return;
    emberq_short_own(line);
    if (size > 48) {
        emberq_short_own(line + 64);
        if (size > 112)
            emberq_short_own(line + 128);
    }
}

/* The outcome of a push or a pop that is done, by the other side's bell. */
EMBERQ_SHORT int emberq_short_end(const emberq_u32 *word)
{
    return __atomic_load_n(word, __ATOMIC_SEQ_CST) & 1 ? EMBERQ_SHORT_WAKE /* [bell] */
                                                       : EMBERQ_SHORT_DONE;
}

/* Adds to a statistic that has one writer. */
EMBERQ_SHORT void emberq_short_tally(emberq_u64 *word, emberq_u64 count)
{
    __atomic_store_n(word, __atomic_load_n(word, __ATOMIC_RELAXED) + count, __ATOMIC_RELAXED);
}

/* One try at moving `tail` from where it was last seen to `end`. */
EMBERQ_SHORT int emberq_short_take_place(struct emberq_shared *shared, struct emberq_seat *seat,
                                         emberq_u64 tail, emberq_u64 end)
{
    __atomic_store_n(&seat->pushing, tail | 1, __ATOMIC_RELEASE); /* [pushing] */
    EMBERQ_STEP(push_announced);
    if (EMBERQ_SELDOM(!__atomic_compare_exchange_n(&shared->counters[0].tail, &tail, end, 0,
                                                   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))) {
        EMBERQ_STEP(push_lost);
        __atomic_store_n(&seat->pushing, 0, __ATOMIC_RELEASE); /* [pushing] */
        return 0;
    }
    EMBERQ_STEP(push_reserved);
    return 1;
}

/* Stamps the first of `messages` that have been written. The caller then rings `readable`. */
EMBERQ_SHORT void emberq_short_publish(struct emberq_seat *seat, struct emberq_record *lead,
                                       emberq_u64 stamp, size_t messages)
{
    EMBERQ_STEP(push_written);
    __atomic_store_n(&lead->stamp, stamp, __ATOMIC_RELEASE); /* [stamp] */
    EMBERQ_STEP(push_stamped);
    emberq_short_tally(&seat->pushed, messages);
    __atomic_store_n(&seat->pushing, 0, __ATOMIC_RELEASE); /* [pushing] */
    EMBERQ_STEP(push_cleared);
}

EMBERQ_SHORT int emberq_short_push(struct emberq_short_writer *path, const void *data, size_t size)
{
    struct emberq_shared *shared = path->shared;
    struct emberq_seat *seat = path->seat;
    emberq_u64 tail = path->tail;
    emberq_u64 end = tail + EMBERQ_POSITION(EMBERQ_SPAN(size));
    struct emberq_record *record;

    if (EMBERQ_SELDOM(size - path->least_size >= path->sizes ||
                      (emberq_i64)(path->limit - end) < 0))
        return EMBERQ_SHORT_DECLINED;
    record = emberq_short_record(&path->ring, tail);
    emberq_short_expect(record, path->ahead, size);
    if (!emberq_short_take_place(shared, seat, tail, end))
        return EMBERQ_SHORT_LOST;
    path->tail = end;
    emberq_short_copy((char *)(record + 1), (const char *)data, size);
    __atomic_store_n(&record->shape, EMBERQ_SHAPE(size, EMBERQ_SPAN(size)), __ATOMIC_RELAXED);
    emberq_short_publish(seat, record, tail ^ path->ring.salt ^ EMBERQ_STAMP_LEAD, 1);
    return emberq_short_end(&shared->readable);
}

/* What a pop will take. */
struct emberq_short_want {
    void *buffer;
    size_t most;  /* bytes; a look trusts that this is within the ring's limit */
    size_t exact; /* the one size that will do, or 0 for any */
    size_t *size; /* may be NULL */
};

/* Copies the message at `head` of any ring, before it is claimed. `*size` is then its size. */
EMBERQ_SHORT int emberq_short_look(const struct emberq_short_ring *ring, emberq_u64 head,
                                   struct emberq_short_want want, size_t *size)
{
    const struct emberq_record *record = emberq_short_record(ring, head);
    int outcome = EMBERQ_SHORT_EMPTY;
    emberq_u64 stamp;

    EMBERQ_SPECULATION(Begin);
    stamp = __atomic_load_n(&record->stamp, __ATOMIC_ACQUIRE); /* [stamp] */
    if (!EMBERQ_SELDOM((stamp ^ head ^ ring->salt) > EMBERQ_STAMP_INNER)) {
        *size = (emberq_u32)__atomic_load_n(&record->shape, __ATOMIC_RELAXED);
        outcome = EMBERQ_SHORT_OTHER_SIZE;
        if (!EMBERQ_SELDOM(*size > want.most || (want.exact && *size != want.exact))) {
            emberq_short_copy((char *)want.buffer, (const char *)(record + 1), *size);
            outcome = EMBERQ_SHORT_DONE;
        }
    }
    EMBERQ_SPECULATION(End);
    return outcome;
}

/* The bet has no tag, so a claim that wins has no earlier winner's hold to mark. */
EMBERQ_SHORT int emberq_short_pop(struct emberq_short_reader *path, struct emberq_short_want want)
{
    struct emberq_shared *shared = path->shared;
    emberq_u64 head = path->head;
    emberq_u64 end;
    size_t size = 0;
    int outcome;

    if (EMBERQ_SELDOM((emberq_i64)(head - path->limit) >= 0 ||
                      __atomic_load_n(&shared->changes, __ATOMIC_ACQUIRE) != /* [changes] */
                          path->changes))
        return EMBERQ_SHORT_DECLINED;
    if (EMBERQ_SELDOM(want.most > path->most))
        return EMBERQ_SHORT_OTHER_SIZE;
    outcome = emberq_short_look(&path->ring, head, want, &size);
    if (outcome != EMBERQ_SHORT_DONE)
        return outcome;
    end = head + EMBERQ_POSITION(EMBERQ_SPAN(size));
    EMBERQ_STEP(take_read);
    if (EMBERQ_SELDOM(!__atomic_compare_exchange_n(&shared->counters[0].head, &head, /* [head] */
                                                   end, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))) {
        EMBERQ_STEP(claim_lost);
        return EMBERQ_SHORT_LOST;
    }
    EMBERQ_STEP(take_acknowledged);
    path->head = end;
    path->streak++;
    emberq_short_tally(&path->seat->popped, 1);
    if (want.size)
        *want.size = size;
    return emberq_short_end(&shared->writable);
}

EMBERQ_SHORT int emberq_short_push_value(struct emberq *queue, const void *value, size_t size,
                                         emberq_i64 timeout_ns)
{
    int outcome = EMBERQ_SHORT_DECLINED;

    if (size <= EMBERQ_SHORT_MESSAGE && !EMBERQ_SELDOM(!queue || !value))
        outcome = emberq_short_push(&((struct emberq_short_paths *)queue)->writer, value, size);
    return EMBERQ_SELDOM(outcome) ? emberq_short_push_rest(queue, value, size, timeout_ns, outcome)
                                  : 0;
}

EMBERQ_SHORT int emberq_short_pop_value(struct emberq *queue, void *value, size_t size,
                                        emberq_i64 timeout_ns)
{
    struct emberq_short_want want = {value, size, size, NULL};
    int outcome = EMBERQ_SHORT_DECLINED;

    if (size <= EMBERQ_SHORT_MESSAGE && !EMBERQ_SELDOM(!queue || !value))
        outcome = emberq_short_pop(&((struct emberq_short_paths *)queue)->reader, want);
    return EMBERQ_SELDOM(outcome) ? emberq_short_pop_rest(queue, value, size, timeout_ns, outcome)
                                  : 0;
}

#ifdef __cplusplus
}
#endif

#endif
