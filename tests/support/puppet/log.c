/* The puppet's verbs for a log. Release 0.1.0 has none. */
#include "support/puppet/puppet.h"

#ifdef RELEASED
const struct verb log_verbs[] = {{NULL, NULL}};

void logs_close(void)
{
}
#else
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <emberq/log.h>

struct lines {
    emberq_gpu log;
    uint32_t first;
    uint32_t count;
};

static emberq_port *logs[1 + OPEN_MAX];
static size_t log_count;

/* [NAME [RING_SIZE]] */
static int do_open(const struct command *command)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;

    options.ring_size = command_number(command, 1);
    if (log_count == OPEN_MAX)
        abort();

    int error = emberq_log_open(&logs[log_count + 1], command->words[0], &options);

    log_count += !error;
    return error;
}

static int do_close(const struct command *command)
{
    (void)command;
    emberq_port_close(logs[log_count]);
    log_count -= log_count > 0;
    return 0;
}

void logs_close(void)
{
    while (log_count)
        do_close(NULL);
}

/* The rest of the line, from this thread. */
static int do_say(const struct command *command)
{
    EMBERQ_LOG(emberq_port_gpu(logs[log_count]), "%s", command->rest);
    return 0;
}

/* Each word is a byte's number. The last one may be 0. */
static int do_bytes(const struct command *command)
{
    char text[WORDS_MAX] = "";

    for (size_t i = 0; i + 1 < command->count; i++)
        text[i] = (char)command_number(command, i);
    EMBERQ_LOG(emberq_port_gpu(logs[log_count]), "%s%c", text,
               (int)command_number(command, command->count - 1));
    return 0;
}

EMBERQ_KERNEL(count_up, struct lines, lines)
{
    for (uint32_t i = 0; emberq_grid_thread() == 5 && i < lines.count; i++)
        EMBERQ_LOG(lines.log, "%u", lines.first + i);
}

/* COUNT: thread 2 of block 1 logs so many numbers, of one cell each. They go on from the last. */
static int do_count(const struct command *command)
{
    static emberq_stream stream;
    static uint32_t counted;
    struct lines lines = {emberq_port_gpu(logs[log_count]), counted, command_number(command, 0)};

    counted += lines.count;
    if ((!stream && emberq_stream_create(&stream)) ||
        EMBERQ_LAUNCH(stream, count_up, 2, 3, &lines) || emberq_stream_wait(stream))
        return -ENODEV;
    return 0;
}

static _Noreturn void live_briefly(const char *name, uint32_t number)
{
    emberq_port *port;

    if (emberq_log_open(&port, name, NULL) < 0) {
        fprintf(stderr, "run %u: %s\n", number, emberq_error());
        _exit(EXIT_FAILURE);
    }
    EMBERQ_LOG(emberq_port_gpu(port), "%u", number);
    if (number % 2 == 0)
        emberq_port_close(port);
    raise(SIGKILL);
    abort();
}

/* NAME COUNT: children in turn log their number and are killed. The even ones close first. */
static int do_churn(const struct command *command)
{
    for (uint32_t number = 0; number < command_number(command, 1); number++) {
        pid_t child = fork();
        int status = 0;

        if (child == 0)
            live_briefly(command->words[0], number);
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != SIGKILL)
            return -ECHILD;
    }
    return 0;
}

const struct verb log_verbs[] = {
    {"log", do_open},        {"log_close", do_close}, {"say", do_say}, {"say_bytes", do_bytes},
    {"gpu_count", do_count}, {"log_churn", do_churn}, {NULL, NULL},
};
#endif
