/*
 * Splits the bytes that push reads into messages. The caller moves the bytes, in pieces of any
 * size, so the decoder works the same on a pipe and on memory:
 *
 *   do {
 *       room = decoder_room(&decoder, &size);
 *       decoder_add(&decoder, read(fd, room, size));
 *       while ((count = decoder_take(&decoder, messages, capacity)) > 0)
 *           use(messages, count);
 *   } while (!decoder.ended && !decoder.failed);
 *
 * Its memory is bounded by a multiple of the largest message allowed.
 */
#pragma once

#include <emberq/emberq.h>

#include "format/buffer.h"
#include "format/format.h"
#include "format/problem.h"
#include "format/sheet.h"

/* Set the first four fields and zero the rest. */
struct decoder {
    struct framing framing;
    size_t limit; /* of a message's size */
    bool skip_empty;
    size_t record_size; /* of the queue's records, or 0; only to say why a message is too long */

    bool ended;  /* all input has been added */
    bool failed; /* `problem` says why; the messages before it have been returned */
    struct problem problem;

    struct buffer input;
    struct buffer records; /* the structs of the last decoder_take() */
    size_t start;          /* of the input not yet taken */
    size_t searched;       /* how much of that is known to hold no terminator */
    uint64_t taken;        /* lines or frames so far */
    bool sniffed;          /* the encoding has been checked */
    struct sheet sheet;
};

/* Returns where to put up to `*size` more bytes; NULL, and `failed`, when out of memory. */
char *decoder_room(struct decoder *decoder, size_t *size);

/* Counts bytes put there. 0 marks the end of the input. */
void decoder_add(struct decoder *decoder, size_t size);

/* Returns up to `capacity` complete messages, which are valid until the next call of any kind. */
size_t decoder_take(struct decoder *decoder, emberq_slice *messages, size_t capacity);

/* Decodes a command-line argument in place: JSON in the JSON formats, else the message itself. */
bool decoder_take_argument(struct decoder *decoder, char *argument, emberq_slice *message);

void decoder_free(struct decoder *decoder);
