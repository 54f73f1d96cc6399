/* The queue for the messages that another could not be rid of. It is made when first needed. */
#pragma once

#include "cli/options.h"
#include "common/wire.h"

struct dead_letters {
    const char *source; /* the queue that they come from, or were meant for */
    const char *dir;
    const char *record_type;        /* for a queue that has to be made; or NULL */
    char name[2 * NAME_MAX_LENGTH]; /* empty where there is none */
};

/*
 * Takes the name from --dead-letter, or else SOURCE and `suffix` unless that is NULL. It checks the
 * name, so that a mistake shows at the start and not at the first failure. Returns a status.
 */
int dead_letters_init(struct dead_letters *dead, const struct settings *settings,
                      const char *source, const char *suffix);

/*
 * For letters of this type, which may be NULL and must outlast `dead`. Returns a status: a failure
 * if the queue is there with another, in which they would be misread or refused.
 */
int dead_letters_set_type(struct dead_letters *dead, const char *record_type);

/*
 * Pushes without waiting for room, and returns the library's result. If it has to make the queue,
 * that gets the access and the limits of the source, raised to take `largest` bytes.
 */
int dead_letters_push(const struct dead_letters *dead, emberq_slice message, size_t largest);
