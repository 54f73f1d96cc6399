/* The table of commands. Each row is defined beside its code. */
#pragma once

#include "options.h"

enum operands {
    NO_OPERANDS,
    ANY_WORDS,
    FOREIGN_WORDS, /* all but --dir are for somebody else to parse */
    ONE_QUEUE,
    QUEUE_AND_MESSAGES,
    QUEUE_AND_COMMAND,
};

struct command {
    const char *name;
    const char *usage;
    const char *summary; /* NULL hides the command */
    const char *details;
    const char *examples;
    uint64_t options; /* beside the common ones */
    enum operands operands;
    int (*run)(const struct settings *settings); /* returns the exit status */
};

extern const struct command push_command, pop_command, peek_command, work_command, create_command,
    seal_command, wait_command, purge_command, delete_command, list_command, stat_command,
    top_command, metrics_command, doctor_command, bridge_command, help_command, complete_command;

/* Ended by NULL. */
extern const struct command *const command_table[];

const struct command *command_find(const char *name);

/* Reports that there is no such command, and suggests one. */
int command_refuse(const char *name);

/* The first word that is no common option or the value of one; it points at NULL if none is. */
char **command_locate(char **words);

static inline uint64_t command_options(const struct command *command)
{
    return command->options | COMMON_OPTIONS;
}

/* Prints a command's --help. */
void help_print(const struct command *command);
