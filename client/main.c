/* emberq: finds the command, parses its options and runs it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "report.h"

/*
 * The next file opened would take the number of a closed stdout, and messages would be "printed"
 * into it. A stand-in that is open the wrong way round fails as the closed one would.
 */
static void occupy_standard_fds(void)
{
    struct pollfd fds[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};

    poll(fds, 3, 0);
    for (int fd = 0; fd < 3; fd++)
        if (fds[fd].revents & POLLNVAL)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

/* The library tells `stat` this name, and "emberq" alone would say little. */
static void name_process(const struct command *command)
{
    static char name[32];

    snprintf(name, sizeof name, "emberq %s", command->name);
    program_invocation_short_name = name;
}

static int run(const struct command *command, char **words)
{
    struct settings settings;
    int status = settings_parse(&settings, command, words);

    name_process(command);
    if (!status && GIVEN(&settings, VERSION))
        printf("emberq %s\n", emberq_version());
    else if (!status && GIVEN(&settings, HELP))
        help_print(command);
    else if (!status)
        status = command->run(&settings);
    settings_free(&settings);
    if (fflush(stdout) != 0 || ferror(stdout))
        return report(STATUS_FAILED, "cannot write to stdout: %s", strerror(errno));
    return status;
}

static int refuse_nothing(const struct settings *settings)
{
    (void)settings;
    return report(STATUS_USAGE, "no command given; 'emberq --help' lists them");
}

int main(int argc, char **argv)
{
    char **words = argv + (argc > 0);
    char **name = command_locate(words);

    occupy_standard_fds();
    if (!*name) {
        struct command none = help_command;

        none.run = refuse_nothing;
        return run(&none, words);
    }

    const struct command *command = command_find(*name);

    if (!command)
        return command_refuse(*name);
    memmove(words + 1, words, (size_t)(name - words) * sizeof *words);
    return run(command, words + 1);
}
