/*
 * A client that a test moves call by call. It reads one command a line, and answers each with a
 * line: the result, then whatever else the command has to say.
 *
 *   TIMEOUT_NS VERB [WORD...]
 *
 * It uses the newest handle or port that is open, and closes them all at the end of its input.
 *
 * Messages to push, requests and replies are written NUMBER:SIZE, or else the rest of the line is
 * the one message. Held ones are named by NUMBER, and no word means the newest. Those that arrive
 * are reported as NUMBER:DELIVERIES, where a torn one or a text has the number 0, and a copy 0
 * deliveries.
 */
#pragma once

#include <emberq/emberq.h>

#define WORDS_MAX 32
#define OPEN_MAX 1024 /* handles, and ports */

struct command {
    int64_t timeout_ns;
    const char *rest; /* of the line, after the verb */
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
extern const struct verb log_verbs[];
extern const struct verb process_verbs[];

/* The newest handle, or NULL. */
emberq *puppet_queue(void);

void handles_close(void);
void logs_close(void);
void ports_close(void);

/* 0 for a word that is missing. */
uint32_t command_number(const struct command *command, size_t index);

size_t command_message_count(const struct command *command);

/* Writes the messages that the words describe. They last until the next call. */
const emberq_slice *command_messages(const struct command *command);

/* Adds a word to the answer. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports a message, and returns its number. */
uint32_t say_message(const void *data, size_t size, uint32_t deliveries);
