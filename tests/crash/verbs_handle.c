/* The puppet's verbs that are one call of the library each. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "crash/puppet.h"

#define NUMBERS_MAX 4096

emberq *puppet_queue;

static emberq_message held[NUMBERS_MAX]; /* by number */
static char buffer[4 * MESSAGE_MAX];
static size_t reserved;

static emberq_options command_options(const struct command *command, uint32_t flags)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    options.daemon_timeout_ns = command->timeout_ns;
    options.ring_size = command_number(command, 1);
    options.flags = flags;
    return options;
}

static int do_open(const struct command *command)
{
    emberq_options options = command_options(command, EMBERQ_NO_CREATE);

    return emberq_open(&puppet_queue, command->words[0], &options);
}

static int do_close(const struct command *command)
{
    (void)command;
    emberq_close(puppet_queue);
    puppet_queue = NULL;
    return 0;
}

static int do_create(const struct command *command)
{
    emberq_options options = command_options(command, EMBERQ_FRESH);

    return emberq_create(command->words[0], &options);
}

static int do_delete(const struct command *command)
{
    emberq_options options = command_options(command, 0);

    return emberq_delete(command->words[0], &options);
}

static int do_purge(const struct command *command)
{
    emberq_options options = command_options(command, 0);

    return emberq_purge(command->words[0], &options, NULL);
}

static int do_control(const struct command *command)
{
    emberq_options options = command_options(command, 0);
    char *reply = NULL;
    int result = emberq_control(&reply, command->words[0], &options);

    if (result == 0)
        say("%s", reply);
    free(reply);
    return result;
}

static int do_push(const struct command *command)
{
    const emberq_slice *slices = command_messages(command);

    if (command->count == 1)
        return emberq_push(puppet_queue, slices->data, slices->size, command->timeout_ns);
    return emberq_push_batch(puppet_queue, slices, command->count, command->timeout_ns);
}

/* With room to spare, so that the commit has a pad to write. */
static int do_reserve(const struct command *command)
{
    const emberq_slice *slice = command_messages(command);
    void *place;
    int result = emberq_reserve(puppet_queue, &place, slice->size + 100, command->timeout_ns);

    if (result == 0)
        memcpy(place, slice->data, reserved = slice->size);
    return result;
}

static int do_commit(const struct command *command)
{
    (void)command;
    return emberq_commit(puppet_queue, reserved);
}

static int do_abort(const struct command *command)
{
    (void)command;
    return emberq_abort(puppet_queue);
}

static int do_seal(const struct command *command)
{
    (void)command;
    return emberq_seal(puppet_queue);
}

static int do_wait(const struct command *command)
{
    return emberq_wait_empty(puppet_queue, command->timeout_ns);
}

static int do_pop(const struct command *command)
{
    size_t sizes[WORDS_MAX];
    size_t count = command_number(command, 0);
    const char *message = buffer;
    int result = count == 1
                     ? emberq_pop(puppet_queue, buffer, sizeof buffer, sizes, command->timeout_ns)
                     : emberq_pop_batch(puppet_queue, buffer, sizeof buffer, sizes, count,
                                        command->timeout_ns);

    for (int i = 0; i < result + (count == 1); message += sizes[i++])
        say_message(message, sizes[i], 0);
    return result;
}

static int do_acquire(const struct command *command)
{
    emberq_message messages[WORDS_MAX];
    int result = emberq_acquire_batch(puppet_queue, messages, command_number(command, 0),
                                      command->timeout_ns);

    for (const emberq_message *message = messages; message < messages + result; message++)
        held[say_message(message->data, message->size, message->deliveries) % NUMBERS_MAX] =
            *message;
    return result;
}

static emberq_message *held_message(const struct command *command, size_t index)
{
    return &held[command_number(command, index) % NUMBERS_MAX];
}

/* Reports the messages as they are now, to show that they stayed whole while they were held. */
static void gather(const struct command *command, emberq_message *messages)
{
    for (size_t i = 0; i < command->count; i++) {
        messages[i] = *held_message(command, i);
        say_message(messages[i].data, messages[i].size, messages[i].deliveries);
    }
}

static int settle(const struct command *command, int verdict)
{
    emberq_message messages[WORDS_MAX];

    gather(command, messages);
    return emberq_settle(puppet_queue, messages, command->count, verdict);
}

static int do_ack(const struct command *command)
{
    return settle(command, EMBERQ_ACK);
}

static int do_nack(const struct command *command)
{
    return settle(command, EMBERQ_NACK);
}

static int do_unread(const struct command *command)
{
    return settle(command, EMBERQ_UNREAD);
}

static int do_keep(const struct command *command)
{
    emberq_message messages[WORDS_MAX];

    gather(command, messages);

    int result = emberq_keep(puppet_queue, messages, command->count);

    for (size_t i = 0; i < command->count; i++)
        *held_message(command, i) = messages[i];
    return result;
}

const struct verb handle_verbs[] = {
    {"open", do_open},       {"close", do_close},   {"child_close", do_close},
    {"create", do_create},   {"delete", do_delete}, {"purge", do_purge},
    {"control", do_control}, {"push", do_push},     {"reserve", do_reserve},
    {"commit", do_commit},   {"abort", do_abort},   {"seal", do_seal},
    {"wait", do_wait},       {"pop", do_pop},       {"acquire", do_acquire},
    {"ack", do_ack},         {"nack", do_nack},     {"unread", do_unread},
    {"keep", do_keep},       {NULL, NULL},
};
