/* The table of emberq's commands. Each row is defined beside its code. */
#pragma once

#include "cli/command.h"

extern const struct command push_command, pop_command, peek_command, call_command, work_command,
    move_command, log_command, create_command, seal_command, wait_command, purge_command,
    delete_command, list_command, stat_command, top_command, metrics_command, doctor_command,
    run_command, stop_command, help_command, complete_command;

/* Ended by NULL. */
extern const struct command *const command_table[];

const struct command *command_find(const char *name);

/* Reports that there is no such command, and suggests one. */
int command_refuse(const char *name);

/* The first word that is no common option or the value of one; it points at NULL if none is. */
char **command_locate(char **words);

/* Prints a command's --help; that of `help` is the overview. */
void help_print(const struct command *command);
