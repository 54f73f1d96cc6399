/* --help and emberq help, drawn from the tables of commands and options. */
#include <stdio.h>

#include "command.h"
#include "report.h"
#include "table.h"

static void print_options(uint64_t set)
{
    struct table table = {.alignment = "ll"};

    printf("\nOptions:\n");
    for (int id = 0; id < OPTIONS; id++) {
        const struct option_row *row = &option_table[id];

        if (set >> id & 1)
            buffer_printf(&table.cells, "  %s%s %s %s\t%s\n", row->alias ? row->alias : "  ",
                          row->alias ? "," : " ", row->name, row->value ? row->value : "",
                          row->help);
    }
    table_print(&table);
}

static void print_overview(void)
{
    printf("Usage: emberq COMMAND [OPTION...] [QUEUE ...]\n\n"
           "Message queues in shared memory, for shells, programs and running GPU kernels.\n\n"
           "Commands:\n");
    for (const struct command *const *row = command_table; *row; row++)
        if ((*row)->summary)
            printf("  %-9s %s\n", (*row)->name, (*row)->summary);
    print_options(COMMON_OPTIONS);
    printf(
        "\nExit status: 0 done, 1 failed, 2 wrong usage, 3 timed out, 4 the stream has ended.\n");
}

void help_print(const struct command *command)
{
    if (!command->details) {
        print_overview();
    } else {
        printf("Usage: emberq %s %s\n\n%s", command->name, command->usage, command->details);
        print_options(command_options(command) & ~WITH(VERSION));
    }
    printf("\nExamples:\n%s", command->examples);
}

static int help_run(const struct settings *settings)
{
    const char *name = *settings->operands;
    const struct command *command = name ? command_find(name) : &help_command;

    if (!command || !command->summary)
        return command_refuse(name);
    help_print(command);
    return STATUS_DONE;
}

const struct command help_command = {
    .name = "help",
    .usage = "[COMMAND]",
    .summary = "show a command's options and examples",
    .examples = "  emberqd --background\n"
                "  emberq push jobs hello\n"
                "  emberq pop jobs\n"
                "  emberq help pop\n",
    .operands = ANY_WORDS,
    .run = help_run,
};
