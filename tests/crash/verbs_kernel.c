/* The puppet's verbs for a GPU port. Each device call is a kernel on the host back end. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <emberq/gpu.h>

#include "crash/puppet.h"

#define PORT_RING_SIZE 32768
#define NUMBERS_MAX 4096

enum action {
    ACTION_PUSH,
    ACTION_POP,
    ACTION_ACQUIRE,
    ACTION_ACK,
    ACTION_NACK,
};

struct job {
    emberq_gpu queue;
    enum action action;
    int64_t timeout_ns;
    const emberq_slice *slices; /* one for each thread */
    emberq_gpu_message *message;
    int *result;
};

static emberq_port *port;
static emberq_stream stream;
static int has_halted;
static emberq_gpu_message held[NUMBERS_MAX]; /* by number */

EMBERQ_KERNEL(act, struct job, job)
{
    int result = 0;

    if (job.action == ACTION_PUSH) {
        emberq_slice slice = job.slices[emberq_grid_thread()];

        result = emberq_gpu_push(job.queue, slice.data, slice.size, job.timeout_ns);
    } else if (job.action == ACTION_POP) {
        uint32_t size;

        result = emberq_gpu_pop(job.queue, (void *)job.slices->data, job.slices->size, &size,
                                job.timeout_ns);
    } else if (job.action == ACTION_ACQUIRE) {
        result = emberq_gpu_acquire(job.queue, job.message, job.timeout_ns);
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

    job.queue = emberq_port_gpu(port);
    job.result = &result;
    if ((!stream && emberq_stream_create(&stream)) ||
        EMBERQ_LAUNCH(stream, act, 1, threads, &job) || emberq_stream_wait(stream))
        return -ENODEV;
    return result;
}

/* A pop port if there is a prefetch, where 0 is the default. */
static int do_port(const struct command *command)
{
    emberq_options queue = EMBERQ_OPTIONS_INIT;
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;

    queue.daemon_timeout_ns = command->timeout_ns;
    options.queue = &queue;
    options.ring_size = PORT_RING_SIZE;
    options.prefetch = command_number(command, 1);
    return emberq_port_open(&port, command->words[0], command->count > 1 ? EMBERQ_POP : EMBERQ_PUSH,
                            &options);
}

static int do_finish(const struct command *command)
{
    (void)command;
    emberq_port_finish(port);
    return 0;
}

static int do_close(const struct command *command)
{
    (void)command;
    emberq_port_close(port);
    port = NULL;
    return 0;
}

static int push(const struct command *command, const emberq_slice *slices)
{
    return job_run(
        (struct job){.action = ACTION_PUSH, .timeout_ns = command->timeout_ns, .slices = slices},
        command->count);
}

static int do_push(const struct command *command)
{
    return push(command, command_messages(command));
}

static void halt(int signal)
{
    (void)signal;
    __atomic_store_n(&has_halted, 1, __ATOMIC_RELEASE);
    for (;;)
        pause();
}

/* Starts a wave whose last lane touches a page that it may not, and never returns from the fault.
 */
static int stall(enum action action, const emberq_slice *wanted, size_t lanes)
{
    static emberq_slice slices[WORDS_MAX];
    static int result;
    struct job job = {emberq_port_gpu(port), action, EMBERQ_FOREVER, slices, NULL, &result};
    emberq_stream own_stream;

    memcpy(slices, wanted, lanes * sizeof *slices);
    slices[lanes - 1].data = mmap(NULL, MESSAGE_MAX, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, halt);
    if (emberq_stream_create(&own_stream) || EMBERQ_LAUNCH(own_stream, act, 1, lanes, &job))
        return -ENODEV;
    while (!__atomic_exchange_n(&has_halted, 0, __ATOMIC_ACQUIRE))
        usleep(100);
    return 0;
}

/* Leaves a wave between its reservation and its stamp, while others can push. */
static int do_stall(const struct command *command)
{
    return stall(ACTION_PUSH, command_messages(command), command->count);
}

/* Leaves a wave between drawing a ticket and marking it. */
static int do_stall_pop(const struct command *command)
{
    (void)command;
    return stall(ACTION_POP, &(emberq_slice){NULL, MESSAGE_MAX}, 1);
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
        held[say_message(message.data, message.size, message.deliveries) % NUMBERS_MAX] = message;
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
    emberq_gpu gpu = emberq_port_gpu(port);
    emberq_gpu_message *message = &held[command_number(command, 0) % NUMBERS_MAX];
    uint64_t *marks = (uint64_t *)(gpu.data + EMBERQ_TRAY_MARKS(gpu.size));

    say_message(message->data, message->size, message->deliveries);
    __atomic_store_n(&marks[message->private_ticket % gpu.size],
                     message->private_ticket << 2 | EMBERQ_MARK_RETURNED, __ATOMIC_RELEASE);
    return 0;
}

const struct verb kernel_verbs[] = {
    {"port", do_port},           {"port_finish", do_finish},
    {"port_close", do_close},    {"gpu_push", do_push},
    {"gpu_stall", do_stall},     {"gpu_acquire", do_acquire},
    {"gpu_ack", do_ack},         {"gpu_nack", do_nack},
    {"gpu_return", do_return},   {"gpu_stall_pop", do_stall_pop},
    {"gpu_outlive", do_outlive}, {NULL, NULL},
};
