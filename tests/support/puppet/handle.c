/* The puppet's verbs that are one call of the library each. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "support/puppet/puppet.h"

#define HELD_MAX 65536

struct held {
    emberq_message message;
    uint32_t number;
};

/* Two stacks. A handle's messages lie above those of the handles before it. */
static struct {
    emberq *queue;
    size_t held_before;
} handles[1 + OPEN_MAX];
static struct held held[HELD_MAX];
static size_t handle_count, held_count;

static char buffer[32768];
static size_t reserved;

emberq *puppet_queue(void)
{
    return handles[handle_count].queue;
}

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
    emberq_options options = command_options(command, 0);

    if (handle_count == OPEN_MAX)
        abort();

    int error = emberq_open(&handles[handle_count + 1].queue, command->words[0], &options);

    if (!error)
        handles[++handle_count].held_before = held_count;
    return error;
}

static int do_close(const struct command *command)
{
    (void)command;
    emberq_close(puppet_queue());
    held_count = handles[handle_count].held_before;
    handle_count -= handle_count > 0;
    return 0;
}

void handles_close(void)
{
    while (handle_count)
        do_close(NULL);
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

    if (command_message_count(command) == 1)
        return emberq_push(puppet_queue(), slices->data, slices->size, command->timeout_ns);
    return emberq_push_batch(puppet_queue(), slices, command->count, command->timeout_ns);
}

/* With room to spare, so that the commit has a pad to write. */
static int do_reserve(const struct command *command)
{
    const emberq_slice *slice = command_messages(command);
    void *place;
    int result = emberq_reserve(puppet_queue(), &place, slice->size + 100, command->timeout_ns);

    if (result == 0)
        memcpy(place, slice->data, reserved = slice->size);
    return result;
}

static int do_commit(const struct command *command)
{
    (void)command;
    return emberq_commit(puppet_queue(), reserved);
}

static int do_abort(const struct command *command)
{
    (void)command;
    return emberq_abort(puppet_queue());
}

static int do_seal(const struct command *command)
{
    (void)command;
    return emberq_seal(puppet_queue());
}

static int do_wait(const struct command *command)
{
    return emberq_wait_empty(puppet_queue(), command->timeout_ns);
}

static size_t wanted_count(const struct command *command)
{
    return command->count ? command_number(command, 0) : 1;
}

static int do_fd(const struct command *command)
{
    (void)command;
    return emberq_fd(puppet_queue());
}

static int show(void *context, const emberq_message *message)
{
    (void)context;
    say_message(message->data, message->size, message->deliveries);
    return 0;
}

static int do_peek(const struct command *command)
{
    (void)command;
    return emberq_peek(puppet_queue(), show, NULL);
}

static int do_pop(const struct command *command)
{
    size_t sizes[WORDS_MAX];
    size_t count = wanted_count(command);
    const char *message = buffer;
    int result = count == 1
                     ? emberq_pop(puppet_queue(), buffer, sizeof buffer, sizes, command->timeout_ns)
                     : emberq_pop_batch(puppet_queue(), buffer, sizeof buffer, sizes, count,
                                        command->timeout_ns);

    for (int i = 0; i < result + (count == 1); message += sizes[i++])
        say_message(message, sizes[i], 0);
    return result;
}

static int do_acquire(const struct command *command)
{
    emberq_message messages[WORDS_MAX];

    if (wanted_count(command) > WORDS_MAX || held_count > HELD_MAX - WORDS_MAX)
        abort();

    int result =
        emberq_acquire_batch(puppet_queue(), messages, wanted_count(command), command->timeout_ns);

    for (const emberq_message *message = messages; message < messages + result; message++)
        held[held_count++] =
            (struct held){*message, say_message(message->data, message->size, message->deliveries)};
    return result;
}

static struct held *find_held(const struct command *command, size_t index)
{
    for (size_t at = held_count; at--;)
        if (!command->count || held[at].number == command_number(command, index))
            return &held[at];
    abort();
}

/* Reports the messages as they are now, to show that they stayed whole while they were held. */
static size_t gather(const struct command *command, emberq_message *messages)
{
    size_t count = command->count ? command->count : 1;

    for (size_t i = 0; i < count; i++) {
        messages[i] = find_held(command, i)->message;
        say_message(messages[i].data, messages[i].size, messages[i].deliveries);
    }
    return count;
}

static int settle(const struct command *command, int verdict)
{
    emberq_message messages[WORDS_MAX];
    size_t count = gather(command, messages);
    int error = emberq_settle(puppet_queue(), messages, count, verdict);

    for (size_t i = 0; !error && i < count; i++) {
        struct held *settled = find_held(command, i);

        memmove(settled, settled + 1, (&held[--held_count] - settled) * sizeof *held);
    }
    return error;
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
    size_t count = gather(command, messages);
    int result = emberq_keep(puppet_queue(), messages, count);

    for (size_t i = 0; i < count; i++)
        find_held(command, i)->message = messages[i];
    return result;
}

#ifndef RELEASED
static int do_create_calls(const struct command *command)
{
    emberq_options options = command_options(command, EMBERQ_FRESH | EMBERQ_KIND_CALLS);

    return emberq_create(command->words[0], &options);
}

static int do_call(const struct command *command)
{
    const emberq_slice *request = command_messages(command);
    size_t size;
    int result = emberq_call(puppet_queue(), request->data, request->size, buffer, sizeof buffer,
                             &size, command->timeout_ns);

    if (result == 0)
        say_message(buffer, size, 0);
    return result;
}

static int do_resume(const struct command *command)
{
    size_t size;
    int result =
        emberq_resume_call(puppet_queue(), buffer, sizeof buffer, &size, command->timeout_ns);

    if (result == 0)
        say_message(buffer, size, 0);
    return result;
}

/* To the newest request. */
static int do_reply(const struct command *command)
{
    const emberq_slice *reply = command_messages(command);

    if (!held_count)
        abort();

    int error =
        emberq_reply(puppet_queue(), &held[held_count - 1].message, reply->data, reply->size);

    held_count -= !error;
    return error;
}
#endif

const struct verb handle_verbs[] = {
#ifndef RELEASED
    {"create_calls", do_create_calls},
    {"call", do_call},
    {"resume", do_resume},
    {"reply", do_reply},
#endif
    {"open", do_open},
    {"close", do_close},
    {"child_close", do_close},
    {"create", do_create},
    {"delete", do_delete},
    {"purge", do_purge},
    {"control", do_control},
    {"push", do_push},
    {"reserve", do_reserve},
    {"commit", do_commit},
    {"abort", do_abort},
    {"seal", do_seal},
    {"wait", do_wait},
    {"pop", do_pop},
    {"acquire", do_acquire},
    {"ack", do_ack},
    {"nack", do_nack},
    {"unread", do_unread},
    {"keep", do_keep},
    {"fd", do_fd},
    {"peek", do_peek},
    {NULL, NULL},
};
