/*
 * Options may stand anywhere before a "--". getopt_long() is not used because it accepts
 * abbreviations, and each new option would then break some script.
 */
#include "cli/options.h"

#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/suggest.h"
#include "clock.h"

/* Pairs that exclude each other. */
static const enum option_id conflicts[][2] = {
    {OPTION_ALL, OPTION_FOLLOW},        {OPTION_FORMAT, OPTION_NUL},
    {OPTION_FORMAT, OPTION_STRUCT},     {OPTION_NUL, OPTION_STRUCT},
    {OPTION_JOB_FORMAT, OPTION_STRUCT}, {OPTION_FORMAT, OPTION_CSV},
    {OPTION_NUL, OPTION_CSV},           {OPTION_LOG, OPTION_RECORD_TYPE},
    {OPTION_LOG, OPTION_MAX_MESSAGE},   {OPTION_LOG, OPTION_PRODUCERS},
    {OPTION_LOG, OPTION_CALLS},         {OPTION_REPLY, OPTION_OUTPUT},
};

/* Pairs of which the first needs the second. */
static const enum option_id needs[][2] = {
    {OPTION_SEAL_OUTPUT, OPTION_OUTPUT},
};

static bool has(uint64_t set, int id)
{
    return set >> id & 1;
}

const struct option_row *option_find(uint64_t set, const char *word, const char **value)
{
    size_t length = strcspn(word, "=");

    for (int id = 0; id < OPTIONS; id++) {
        const struct option_row *row = &option_table[id];

        if (!has(set, id))
            continue;
        if (!strncmp(word, row->name, length) && !row->name[length]) {
            *value = word[length] ? word + length + 1 : NULL;
            return row;
        }
        if (row->alias && !strncmp(word, row->alias, 2) && (row->value || !word[2])) {
            *value = word[2] ? word + 2 : NULL;
            return row;
        }
    }
    return NULL;
}

static bool takes_text(const struct command *command)
{
    return command->operands == QUEUE_AND_MESSAGES || command_runs_program(command);
}

static const char *quotable(const struct command *command, const char *value)
{
    return command->has_secrets ? "..." : value;
}

static int refuse_option(const struct command *command, const char *word)
{
    size_t name_length = word[1] != '-' && command->has_secrets ? 2 : strcspn(word, "=");
    int shown = (int)(command->has_secrets ? name_length : strlen(word));
    struct suggestion suggestion = suggestion_for(word, name_length);

    for (int id = 0; id < OPTIONS; id++)
        if (has(command_options(command), id))
            suggestion_consider(&suggestion, option_table[id].name);
    if (suggestion.best)
        return report(STATUS_USAGE, "%s has no option '%.*s'; did you mean %s?", command->name,
                      shown, word, suggestion.best);
    return report(STATUS_USAGE, "%s has no option '%.*s'; %ssee 'emberq %s --help'", command->name,
                  shown, word, takes_text(command) ? "put -- before it if it is not one, or " : "",
                  command->name);
}

static bool store(struct settings *settings, const struct option_row *row, const char *value)
{
    return row->kind->parse(value, (char *)settings + row->offset);
}

/* Parses the option at `**words`, and steps onto its value if that is a word of its own. */
static int parse_option(struct settings *settings, const struct command *command, char ***words)
{
    const char *value;
    const struct option_row *row = option_find(command_options(command), **words, &value);

    if (!row)
        return refuse_option(command, **words);
    settings->given |= 1ULL << (row - option_table);
    if (!row->value)
        return value ? report(STATUS_USAGE, "%s takes no value; drop '=%s'", row->name,
                              quotable(command, value))
                     : STATUS_DONE;
    if (!value && !(value = *++*words))
        return report(STATUS_USAGE, "%s needs a value; give %s", row->name, row->kind->advice);
    if (!store(settings, row, value))
        return report(STATUS_USAGE, "bad %s '%s'; give %s", row->name, quotable(command, value),
                      row->kind->advice);
    return STATUS_DONE;
}

static void read_environment(struct settings *settings, const struct command *command)
{
    for (int id = 0; id < OPTIONS; id++) {
        const struct option_row *row = &option_table[id];
        const char *value =
            row->variable && has(command->options, id) ? getenv(row->variable) : NULL;

        if (value && *value)
            store(settings, row, value);
    }
}

static int check_combinations(const struct settings *settings)
{
    for (size_t i = 0; i < sizeof conflicts / sizeof *conflicts; i++)
        if (has(settings->given, conflicts[i][0]) && has(settings->given, conflicts[i][1]))
            return report(STATUS_USAGE, "%s and %s exclude each other; drop one",
                          option_table[conflicts[i][0]].name, option_table[conflicts[i][1]].name);
    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++)
        if (has(settings->given, needs[i][0]) && !has(settings->given, needs[i][1]))
            return report(STATUS_USAGE, "%s needs %s; add it", option_table[needs[i][0]].name,
                          option_table[needs[i][1]].name);
    return STATUS_DONE;
}

static int check_operands(struct settings *settings, const struct command *command)
{
    size_t count = 0, queues = command_queues(command);
    const char *missing = NULL;

    while (settings->operands[count])
        count++;
    if (count < queues)
        missing = queues == 1 ? "a queue's name" : "the names of two queues";
    else if (count == queues && command_runs_program(command))
        missing = "a command to run";
    if (missing)
        return report(STATUS_USAGE, "%s needs %s; usage: emberq %s %s", command->name, missing,
                      command->name, command->usage);
    if (count > queues && command->operands != ANY_WORDS && !takes_text(command))
        return report(STATUS_USAGE, "unexpected '%s'; usage: emberq %s %s",
                      settings->operands[queues], command->name, command->usage);
    if (queues)
        settings->queue = *settings->operands++;
    return STATUS_DONE;
}

static void apply_flags(struct settings *settings)
{
    if (!GIVEN(settings, COUNT) && (GIVEN(settings, ALL) || GIVEN(settings, FOLLOW)))
        settings->count = UINT64_MAX;
    if (GIVEN(settings, NO_CREATE))
        settings->library.flags |= EMBERQ_NO_CREATE;
    if (GIVEN(settings, FRESH))
        settings->library.flags |= EMBERQ_FRESH;
    if (GIVEN(settings, LOG))
        settings->library.flags |= EMBERQ_KIND_LOG;
    if (GIVEN(settings, CALLS) || GIVEN(settings, REPLY))
        settings->library.flags |= EMBERQ_KIND_CALLS;
}

int settings_parse(struct settings *settings, const struct command *command, char **words)
{
    char **operand = words;
    bool literal = false;
    int status = STATUS_DONE;

    *settings = (struct settings){
        .operands = words,
        .library = EMBERQ_OPTIONS_INIT,
        .count = 1,
        .timeout = EMBERQ_FOREVER,
        .interval = SECOND,
        .jobs = 1,
        .retries = 3,
        .backoff = 200 * MILLISECOND,
        .job_timeout = EMBERQ_FOREVER,
        .window = 1024,
        .ack_wait = 10 * SECOND,
        .consumer = "emberq",
    };
    read_environment(settings, command);
    for (; !status && *words; words++) {
        if (literal || **words != '-' || !(*words)[1])
            *operand++ = *words;
        else if (!strcmp(*words, "--"))
            literal = settings->has_dashes = true;
        else
            status = parse_option(settings, command, &words);

        /* A program's options are its own, with or without "--". */
        literal |=
            command_runs_program(command) && operand > settings->operands + command_queues(command);
    }
    *operand = NULL;
    if (status || GIVEN(settings, HELP) || GIVEN(settings, VERSION))
        return status;
    apply_flags(settings);
    status = check_combinations(settings);
    return status ? status : check_operands(settings, command);
}
