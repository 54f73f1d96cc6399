/* emberq: finds the command, parses its options and runs it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/report.h"
#include "commands.h"
#include "framing.h"
#include "program.h"

/* The library tells `stat` this name, and "emberq" alone would say little. */
static void name_process(const struct command *command)
{
    static char name[32];

    snprintf(name, sizeof name, "emberq %s", command->name);
    program_invocation_short_name = name;
}

static int run_with(const struct command *command, struct settings *settings)
{
    int status = framing_choose(settings);

    if (!status)
        status = command->run(settings);
    framing_free();
    return status;
}

static int run(const struct command *command, char **words)
{
    struct settings settings;
    int status = settings_parse(&settings, command, words);

    name_process(command);
    if (!status && GIVEN(&settings, VERSION))
        output_printf("emberq %s\n", emberq_version());
    else if (!status && GIVEN(&settings, HELP))
        help_print(command);
    else if (!status)
        status = run_with(command, &settings);
    return report_output(status);
}

/* It is a program of its own, so that emberq links no NATS client. */
static int become_bridge(char **arguments)
{
    struct program bridge = program_beside("emberq-bridge");

    arguments[0] = bridge.path;
    execvp(bridge.path, arguments);
    if (errno == ENOENT)
        return report(STATUS_FAILED,
                      "the bridge is not installed: there is no %s, and pip installs none; get it "
                      "with the Debian package emberq-bridge, or with 'make setup install'",
                      bridge.path);
    return report(STATUS_FAILED, "cannot run %s: %s", bridge.path, strerror(errno));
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

    program_note_arguments(argc, argv);
    output_occupy_standard_fds();
    if (!*name) {
        struct command none = help_command;

        none.run = refuse_nothing;
        return run(&none, words);
    }

    const struct command *command = command_find(*name);

    if (!command)
        return command_refuse(*name);
    memmove(words + 1, words, (size_t)(name - words) * sizeof *words);
    return command == &bridge_command ? become_bridge(words) : run(command, words + 1);
}
