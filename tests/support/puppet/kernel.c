/* The puppet's verbs for a GPU port. Each device call is a kernel on the host back end. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <emberq/gpu.h>

#include "support/puppet/puppet.h"

#define NUMBERS_MAX 4096

#ifdef RELEASED
#define EMBERQ_MARK_RETURNED 0 /* which the release has no use for */
#endif

enum action {
    ACTION_PUSH,
    ACTION_FLOOD,
    ACTION_POP,
    ACTION_ACQUIRE,
    ACTION_ACK,
    ACTION_NACK,
    ACTION_CALL,
    ACTION_REPLY,
};

struct job {
    emberq_gpu queue;
    enum action action;
    int64_t timeout_ns;
    const emberq_slice *slices; /* one for each thread */
    emberq_gpu_message *message;
    int *result;
};

static emberq_port *ports[1 + OPEN_MAX];
static size_t port_count;
static emberq_stream stream;
static emberq_gpu_message held[NUMBERS_MAX]; /* by number */
static emberq_gpu_message newest;

static emberq_slice forbidden; /* the memory that the last stalled wave has touched */
static atomic_bool has_stalled, may_go_on;

EMBERQ_KERNEL(act, struct job, job)
{
    int result = 0;

    if (job.action == ACTION_PUSH || job.action == ACTION_FLOOD) {
        emberq_slice slice = job.slices[emberq_grid_thread()];

        do
            result = emberq_gpu_push(job.queue, slice.data, slice.size, job.timeout_ns);
        while (!result && job.action == ACTION_FLOOD);
    } else if (job.action == ACTION_POP) {
        uint32_t size;

        result = emberq_gpu_pop(job.queue, (void *)job.slices->data, job.slices->size, &size,
                                job.timeout_ns);
    } else if (job.action == ACTION_ACQUIRE) {
        result = emberq_gpu_acquire(job.queue, job.message, job.timeout_ns);
#ifndef RELEASED
    } else if (job.action == ACTION_CALL) {
        result = emberq_gpu_call(job.queue, job.slices->data, job.slices->size,
                                 (void *)job.message->data, job.message->size, &job.message->size,
                                 job.timeout_ns);
    } else if (job.action == ACTION_REPLY) {
        result = emberq_gpu_reply(job.queue, job.message, job.slices->data, job.slices->size,
                                  job.timeout_ns);
#endif
    } else if (job.action == ACTION_ACK) {
        emberq_gpu_ack(job.queue, job.message);
    } else {
        emberq_gpu_nack(job.queue, job.message);
    }
    if (result)
        *job.result = result;
}

static int job_run(struct job job, size_t threads)
{
    int result = 0;

    job.queue = emberq_port_gpu(ports[port_count]);
    job.result = &result;
    if ((!stream && emberq_stream_create(&stream)) ||
        EMBERQ_LAUNCH(stream, act, 1, threads, &job) || emberq_stream_wait(stream))
        return -ENODEV;
    return result;
}

static int open_port(const struct command *command, int direction)
{
    emberq_options queue = EMBERQ_OPTIONS_INIT;
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;

    queue.daemon_timeout_ns = command->timeout_ns;
    options.queue = &queue;
    options.prefetch = command_number(command, 1);
    if (port_count == OPEN_MAX)
        abort();

    int error = emberq_port_open(&ports[port_count + 1], command->words[0], direction, &options);

    port_count += !error;
    return error;
}

/* A pop port if there is a prefetch, where 0 is the default. */
static int do_port(const struct command *command)
{
    return open_port(command, command->count > 1 ? EMBERQ_POP : EMBERQ_PUSH);
}

static int do_finish(const struct command *command)
{
    (void)command;
    emberq_port_finish(ports[port_count]);
    return 0;
}

static int do_close(const struct command *command)
{
    (void)command;
    emberq_port_close(ports[port_count]);
    port_count -= port_count > 0;
    return 0;
}

void ports_close(void)
{
    while (port_count)
        do_close(NULL);
}

static int do_push(const struct command *command)
{
    return job_run((struct job){.action = ACTION_PUSH,
                                .timeout_ns = command->timeout_ns,
                                .slices = command_messages(command)},
                   command_message_count(command));
}

/* Pages of their own, which are never given back. */
static void *lasting_copy(const void *data, size_t size)
{
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (copy == MAP_FAILED)
        abort();
    return memcpy(copy, data, size);
}

static emberq_slice *lasting_messages(const struct command *command)
{
    size_t count = command_message_count(command);
    emberq_slice *slices = lasting_copy(command_messages(command), count * sizeof *slices);

    for (size_t i = 0; i < count; i++)
        slices[i].data = lasting_copy(slices[i].data, slices[i].size);
    return slices;
}

/* Starts a wave that is not waited for. */
static int job_start(enum action action, const emberq_slice *slices, size_t lanes)
{
    static int result;
    struct job job = {
        emberq_port_gpu(ports[port_count]), action, EMBERQ_FOREVER, slices, NULL, &result};
    emberq_stream own;

    return emberq_stream_create(&own) || EMBERQ_LAUNCH(own, act, 1, lanes, &job) ? -ENODEV : 0;
}

/* Pushes the same messages for ever. */
static int do_flood(const struct command *command)
{
    return job_start(ACTION_FLOOD, lasting_messages(command), command_message_count(command));
}

static void on_fault(int signal)
{
    (void)signal;
    has_stalled = true;
    while (!may_go_on)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* Starts a wave whose last lane touches a page that it may not, and stays in the fault. */
static int stall(enum action action, const emberq_slice *slices, size_t lanes)
{
    forbidden = slices[lanes - 1];
    has_stalled = may_go_on = false;
    mprotect((void *)forbidden.data, forbidden.size, PROT_NONE);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);

    int error = job_start(action, slices, lanes);

    while (!error && !has_stalled)
        usleep(100);
    return error;
}

/* Leaves a wave between its reservation and its stamp, while others can push. */
static int do_stall(const struct command *command)
{
    return stall(ACTION_PUSH, lasting_messages(command), command_message_count(command));
}

/* Leaves a wave between drawing a ticket and marking it. The word's message is its buffer. */
static int do_stall_pop(const struct command *command)
{
    return stall(ACTION_POP, lasting_messages(command), 1);
}

/* For when only one wave has stalled. */
static int do_go_on(const struct command *command)
{
    (void)command;
    mprotect((void *)forbidden.data, forbidden.size, PROT_READ | PROT_WRITE);
    may_go_on = true;
    return 0;
}

/*
 * Makes this process a GPU that has outlived its own. The seat's lock hangs on a mapping of one
 * page, so without that the daemon sees a death, while kernels go on.
 */
static int do_outlive(const struct command *command)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    uintptr_t page = sysconf(_SC_PAGESIZE);
    int result = -ENOENT;
    char line[1024];

    (void)command;
    if (!maps)
        return -errno;
    while (result && fgets(line, sizeof line, maps)) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16);

        if (strstr(line, ".queue") && strtoull(rest + 1, NULL, 16) == start + page)
            result = munmap((void *)start, page);
    }
    fclose(maps);
    return result;
}

static int do_acquire(const struct command *command)
{
    emberq_gpu_message message = {0};
    int result = job_run((struct job){.action = ACTION_ACQUIRE,
                                      .timeout_ns = command->timeout_ns,
                                      .message = &message},
                         1);

    if (result == 0)
        held[say_message(message.data, message.size, message.deliveries) % NUMBERS_MAX] = newest =
            message;
    return result;
}

static int settle(const struct command *command, enum action action)
{
    emberq_gpu_message *message = &held[command_number(command, 0) % NUMBERS_MAX];

    say_message(message->data, message->size, message->deliveries);
    return job_run((struct job){.action = action, .message = message}, 1);
}

static int do_ack(const struct command *command)
{
    return settle(command, ACTION_ACK);
}

static int do_nack(const struct command *command)
{
    return settle(command, ACTION_NACK);
}

/* Leaves the mark of a kernel that found the ticket recalled, which needs no rival and no wait. */
static int do_return(const struct command *command)
{
    emberq_gpu gpu = emberq_port_gpu(ports[port_count]);
    emberq_gpu_message *message = &held[command_number(command, 0) % NUMBERS_MAX];
    uint64_t *marks = (uint64_t *)(gpu.data + EMBERQ_TRAY_MARKS(gpu.size));

    say_message(message->data, message->size, message->deliveries);
    __atomic_store_n(&marks[message->private_ticket % gpu.size],
                     message->private_ticket << 2 | EMBERQ_MARK_RETURNED, __ATOMIC_RELEASE);
    return 0;
}

#ifndef RELEASED
static int do_call_port(const struct command *command)
{
    return open_port(command, EMBERQ_CALL);
}

static int do_call(const struct command *command)
{
    static char buffer[8192];
    emberq_gpu_message reply = {.data = buffer, .size = sizeof buffer};
    int result = job_run((struct job){.action = ACTION_CALL,
                                      .timeout_ns = command->timeout_ns,
                                      .slices = command_messages(command),
                                      .message = &reply},
                         1);

    if (result == 0)
        say_message(buffer, reply.size, 0);
    return result;
}

/* To the newest request. */
static int do_reply(const struct command *command)
{
    return job_run((struct job){.action = ACTION_REPLY,
                                .slices = command_messages(command),
                                .message = &newest},
                   1);
}
#endif

const struct verb kernel_verbs[] = {
#ifndef RELEASED
    {"call_port", do_call_port}, {"gpu_call", do_call},
    {"gpu_reply", do_reply},
#endif
    {"port", do_port},           {"port_finish", do_finish},
    {"port_close", do_close},    {"gpu_push", do_push},
    {"gpu_stall", do_stall},     {"gpu_acquire", do_acquire},
    {"gpu_ack", do_ack},         {"gpu_nack", do_nack},
    {"gpu_return", do_return},   {"gpu_stall_pop", do_stall_pop},
    {"gpu_outlive", do_outlive}, {"gpu_go_on", do_go_on},
    {"gpu_flood", do_flood},     {NULL, NULL},
};
