/*
 * A client that a test moves call by call. It reads one command a line, and answers each with a
 * line: the result, then whatever else the command has to say.
 *
 *   TIMEOUT_NS VERB [WORD...]
 *
 * Messages to push are written NUMBER:SIZE, held ones are named by NUMBER, and those that arrive
 * are reported as NUMBER:DELIVERIES, where a torn one has the number 0 and a copy 0 deliveries.
 */
#pragma once

#include <emberq/emberq.h>

#define WORDS_MAX 32
#define MESSAGE_MAX 8192

struct command {
    int64_t timeout_ns;
    char *words[WORDS_MAX];
    size_t count;
};

struct verb {
    const char *name;
    int (*run)(const struct command *command);
};

/* Each ends with a row of zeros. */
extern const struct verb handle_verbs[];
extern const struct verb kernel_verbs[];
extern const struct verb process_verbs[];

extern emberq *puppet_queue;

/* 0 for a word that is missing. */
uint32_t command_number(const struct command *command, size_t index);

/* Writes the messages that the words describe. They last until the next call. */
const emberq_slice *command_messages(const struct command *command);

/* Adds a word to the answer. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports a message, and returns its number. */
uint32_t say_message(const void *data, size_t size, uint32_t deliveries);
