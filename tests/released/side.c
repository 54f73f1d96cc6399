/* Compiled twice: with today's headers, and with the release's and -DRELEASED. */
#include "released/side.h"

#ifdef RELEASED
#define SIDE(name) released_##name
#else
#define SIDE(name) current_##name
#endif

/* These expand a kernel's name before it is pasted. */
#define SIDE_KERNEL(name) EMBERQ_KERNEL(name, struct side_job, job)
#define SIDE_LOAD(name) EMBERQ_LOAD(name)
#define SIDE_LAUNCH(on, name, job) EMBERQ_LAUNCH(on, name, SIDE_BLOCKS, SIDE_BLOCK_THREADS, job)

EMBERQ_INLINE void count(uint32_t *counter)
{
    emberq_atomic_add(counter, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

EMBERQ_INLINE void announce(const struct side_job *job)
{
    if (emberq_grid_thread() == 0)
        emberq_atomic_store(job->running, 1, EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM);
}

EMBERQ_INLINE int push_note(const struct side_job *job, const struct note *note, uint32_t size)
{
#ifndef RELEASED
    if (job->all_short) {
        struct short_note value;

        memcpy(&value, note, sizeof value);
        return emberq_gpu_push_value(job->port, &value, PATIENCE);
    }
#endif
    return emberq_gpu_push(job->port, note, size, PATIENCE);
}

EMBERQ_INLINE int pop_note(const struct side_job *job, struct note *note, uint32_t *size)
{
#ifndef RELEASED
    if (job->all_short) {
        struct short_note value = {0, 0, {0}};
        int result = emberq_gpu_pop_value(job->port, &value, PATIENCE);

        memcpy(note, &value, sizeof value);
        *size = sizeof value;
        return result;
    }
#endif
    return emberq_gpu_pop(job->port, note, sizeof *note, size, PATIENCE);
}

EMBERQ_INLINE int record(const struct side_job *job, const struct note *note, uint32_t size)
{
    if (!note_is_whole(note, size, job->all_short))
        return -EBADMSG;
    count(&job->tally->arrivals[note->sender][note->round]);
    return 0;
}

EMBERQ_INLINE int take_copy(const struct side_job *job)
{
    struct note note = {0, 0, {0}};
    uint32_t size = 0;
    int result = pop_note(job, &note, &size);

    return result < 0 ? result : record(job, &note, size);
}

/* Some messages are handed back once, for either side to take. */
EMBERQ_INLINE int take_in_place(const struct side_job *job)
{
    emberq_gpu_message message;
    int result = emberq_gpu_acquire(job->port, &message, PATIENCE);

    if (result < 0)
        return result;

    const struct note *note = (const struct note *)message.data;

    if (note->round % 5 == 0 && message.deliveries == 1) {
        emberq_gpu_nack(job->port, &message);
        return -EAGAIN;
    }
    result = record(job, note, message.size);
    emberq_gpu_ack(job->port, &message);
    return result;
}

SIDE_KERNEL(SIDE(produce))
{
    uint32_t sender = job.first_sender + (uint32_t)emberq_grid_thread();
    int result = 0;

    announce(&job);
    for (uint32_t round = 0; round < ROUNDS && result == 0; round++) {
        struct note note;
        uint32_t size = note_write(&note, sender, round, job.all_short);

        result = push_note(&job, &note, size);
    }
    if (result < 0)
        count(&job.tally->failures);
}

/* Each thread takes exactly ROUNDS messages, so neither side can leave the other with none. */
SIDE_KERNEL(SIDE(consume))
{
    emberq_u64 lanes = emberq_wave_active();
    uint32_t left = ROUNDS;

    announce(&job);
    while (emberq_wave_ballot(lanes, left > 0)) {
        int result = -EAGAIN;

        if (left > 0)
            result = emberq_block_index() == 0 ? take_copy(&job) : take_in_place(&job);
        if (result == 0) {
            left--;
        } else if (result != -EAGAIN) {
            count(&job.tally->failures);
            left = 0;
        }
    }
}

static const char *load(void)
{
    const char *failure = SIDE_LOAD(SIDE(produce));

    return failure ? failure : SIDE_LOAD(SIDE(consume));
}

static const char *launch(emberq_stream on, int direction, const struct side_job *job)
{
    return direction == EMBERQ_PUSH ? SIDE_LAUNCH(on, SIDE(produce), job)
                                    : SIDE_LAUNCH(on, SIDE(consume), job);
}

struct side SIDE(side)(void)
{
    struct side side = {EMBERQ_VERSION, load, launch};

    return side;
}
