#include "commands.h"

#include <string.h>

#include "cli/report.h"
#include "cli/suggest.h"

const struct command *const command_table[] = {
    &push_command,   &pop_command,      &peek_command,  &call_command,
    &work_command,   &move_command,     &log_command,   &create_command,
    &seal_command,   &wait_command,     &purge_command, &delete_command,
    &list_command,   &stat_command,     &top_command,   &metrics_command,
    &doctor_command, &run_command,      &stop_command,  &bridge_command,
    &help_command,   &complete_command, NULL,
};

/* What other tools call the same thing. */
static const char *const synonyms[][2] = {
    {"send", "push"},   {"put", "push"},     {"get", "pop"},    {"receive", "pop"},
    {"recv", "pop"},    {"ls", "list"},      {"rm", "delete"},  {"remove", "delete"},
    {"clear", "purge"}, {"info", "stat"},    {"close", "seal"}, {"version", "--version"},
    {"mv", "move"},     {"requeue", "move"}, {"tail", "log"},   {"request", "call"},
    {"rpc", "call"},    {"serve", "work"},   {"reply", "work"},
};

const struct command *command_find(const char *name)
{
    for (const struct command *const *row = command_table; *row; row++)
        if (!strcmp((*row)->name, name))
            return *row;
    return NULL;
}

int command_refuse(const char *name)
{
    struct suggestion suggestion = suggestion_for(name, strlen(name));

    if (name[0] == '-')
        return report(STATUS_USAGE,
                      "'%s' is no option of emberq itself; put a command first, or "
                      "see 'emberq --help'",
                      name);
    for (const struct command *const *row = command_table; *row; row++)
        if ((*row)->summary)
            suggestion_consider(&suggestion, (*row)->name);
    for (size_t i = 0; i < sizeof synonyms / sizeof *synonyms; i++)
        if (!strcmp(name, synonyms[i][0]))
            suggestion.best = synonyms[i][1];
    if (suggestion.best)
        return report(STATUS_USAGE, "unknown command '%s'; did you mean '%s'?", name,
                      suggestion.best);
    return report(STATUS_USAGE, "unknown command '%s'; 'emberq --help' lists them", name);
}

char **command_locate(char **words)
{
    const struct option_row *row;
    const char *value;

    for (; *words && (row = option_find(COMMON_OPTIONS, *words, &value)); words++)
        words += row->value && !value && words[1];
    return words;
}
