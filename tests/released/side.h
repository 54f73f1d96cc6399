/* A producing and a consuming kernel, which side.c has once for each set of headers. */
#pragma once

#include "kernels/rig.h"

#define SIDE_BLOCKS 2U
#define SIDE_BLOCK_THREADS 64U
#define SIDE_THREADS (SIDE_BLOCKS * SIDE_BLOCK_THREADS)
#define SENDERS (2 * SIDE_THREADS)
#define ROUNDS 48U /* messages for each thread */
#define MAX_BODY 112U

struct note {
    uint32_t sender;
    uint32_t round;
    unsigned char body[MAX_BODY];
};

/* The start of a note, when all have the same size. Today's kernels pass it as a value. */
struct short_note {
    uint32_t sender;
    uint32_t round;
    unsigned char body[8];
};

struct tally {
    uint32_t failures;
    uint32_t arrivals[SENDERS][ROUNDS];
};

struct side_job {
    emberq_gpu port;
    struct tally *tally;
    uint32_t *running; /* in mapped memory */
    uint32_t first_sender;
    int all_short;
};

struct side {
    const char *version; /* of the headers */
    const char *(*load)(void);
    const char *(*launch)(emberq_stream on, int direction, const struct side_job *job);
};

struct side released_side(void);
struct side current_side(void);

EMBERQ_DEVICE_FN uint32_t note_size(uint32_t sender, uint32_t round, int all_short)
{
    return all_short ? (uint32_t)sizeof(struct short_note)
                     : 8 + rig_hash(sender, round) % (MAX_BODY + 1);
}

EMBERQ_DEVICE_FN unsigned char note_byte(const struct note *note, uint32_t at)
{
    return (unsigned char)rig_hash(note->sender * ROUNDS + note->round, at);
}

/* Returns its size. */
EMBERQ_DEVICE_FN uint32_t note_write(struct note *note, uint32_t sender, uint32_t round,
                                     int all_short)
{
    uint32_t size = note_size(sender, round, all_short);

    note->sender = sender;
    note->round = round;
    for (uint32_t at = 0; at + 8 < size; at++)
        note->body[at] = note_byte(note, at);
    return size;
}

EMBERQ_DEVICE_FN int note_is_whole(const struct note *note, size_t size, int all_short)
{
    if (size < 8 || note->sender >= SENDERS || note->round >= ROUNDS ||
        size != note_size(note->sender, note->round, all_short))
        return 0;
    for (uint32_t at = 0; at + 8 < size; at++)
        if (note->body[at] != note_byte(note, at))
            return 0;
    return 1;
}
