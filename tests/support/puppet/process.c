/* The puppet's verbs that are about its process, or that make many calls. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "soak/message.h"
#include "soak/tables.h"
#include "support/puppet/puppet.h"

#define STREAMS_MAX 256

static volatile sig_atomic_t ticks;

/* The child carries on as the puppet. So does the parent, once the child has ended. */
static int do_fork(const struct command *command)
{
    pid_t child = fork();
    int status = 0;

    (void)command;
    if (child > 0)
        waitpid(child, &status, 0);
    return child < 0 ? -errno : status;
}

/* NAME COUNT: children in turn open the queue, reserve, and are killed. */
static int do_churn(const struct command *command)
{
    for (uint32_t left = command_number(command, 1); left; left--) {
        pid_t child = fork();
        int status = 0;

        if (child == 0) {
            emberq *queue;
            void *place;

            if (emberq_open(&queue, command->words[0], NULL) == 0 &&
                emberq_pop(queue, NULL, 0, NULL, 0) == -EAGAIN &&
                emberq_reserve(queue, &place, 1, command->timeout_ns) == 0)
                raise(SIGKILL);
            _exit(EXIT_FAILURE);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != SIGKILL)
            return -ECHILD;
    }
    return 0;
}

static int do_exit(const struct command *command)
{
    (void)command;
    exit(EXIT_SUCCESS);
}

static int do_pid(const struct command *command)
{
    (void)command;
    return getpid();
}

static void tick(int signal)
{
    (void)signal;
    ticks++;
}

/* Starts a timer of 1 kHz whose signal restarts no system call. Returns the ticks so far. */
static int do_ticks(const struct command *command)
{
    struct itimerval timer = {{0, 1000}, {0, 1000}};

    (void)command;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
    return ticks;
}

static int do_tables(const struct command *command)
{
    const struct emberq_shared *tables = tables_map(command->words[0]);

    if (!tables)
        return -ENOENT;
    say("{\"used\": %u, \"readable\": %d, \"writable\": %d,", tables_count_used(tables),
        (int32_t)load_relaxed(&tables->readable), (int32_t)load_relaxed(&tables->writable));

    /* In bytes, and negative before the wrap. */
    for (int ring = 0; ring < 2; ring++)
        say("\"%s\": %" PRId64 "%s", ring ? "port_head" : "head",
            (int64_t)(load_relaxed(&tables->counters[ring].head) & ~EMBERQ_TAG_MASK) /
                (int64_t)EMBERQ_POSITION(1),
            ring ? "}" : ",");
    tables_unmap(tables);
    return 0;
}

/* STREAM COUNT [PAUSE_US] */
static int do_flood(const struct command *command)
{
    struct label label = {.stream = command_number(command, 0)};
    char message[100];
    int result = 0;

    for (; !result && label.number < command_number(command, 1); label.number++) {
        label.size = sizeof label + label.number % (sizeof message - sizeof label);
        message_write(message, label);
        result = emberq_push(puppet_queue(), message, label.size, command->timeout_ns);
        if (command_number(command, 2))
            usleep(command_number(command, 2));
    }
    return result;
}

/* Pops COUNT messages of floods. -EILSEQ for one that is torn or is not its stream's next. */
static int do_sink(const struct command *command)
{
    static uint32_t next[STREAMS_MAX];
    char message[100];
    struct label label;
    size_t size;

    for (uint32_t left = command_number(command, 0); left; left--) {
        int result =
            emberq_pop(puppet_queue(), message, sizeof message, &size, command->timeout_ns);

        if (result)
            return result;
        if (!message_read(message, size, &label) || label.stream >= STREAMS_MAX ||
            label.number != next[label.stream]++)
            return -EILSEQ;
    }
    return 0;
}

const struct verb process_verbs[] = {
    {"fork", do_fork},   {"churn", do_churn}, {"exit", do_exit},
    {"pid", do_pid},     {"ticks", do_ticks}, {"tables", do_tables},
    {"flood", do_flood}, {"sink", do_sink},   {NULL, NULL},
};
