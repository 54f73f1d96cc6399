/*
 * Options may stand anywhere before a "--". getopt_long() is not used because it accepts
 * abbreviations, and each new option would then break some script.
 */
#include "options.h"

#include <string.h>

#include "clock.h"
#include "command.h"
#include "report.h"
#include "suggest.h"

/* Pairs that exclude each other. */
static const enum option_id conflicts[][2] = {
    {OPTION_ALL, OPTION_FOLLOW},
    {OPTION_FORMAT, OPTION_NUL},
    {OPTION_FORMAT, OPTION_STRUCT},
    {OPTION_NUL, OPTION_STRUCT},
};

/* Pairs of which the first needs the second. */
static const enum option_id needs[][2] = {
    {OPTION_CSV, OPTION_STRUCT},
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

static int refuse_option(const struct command *command, const char *word)
{
    struct suggestion suggestion = suggestion_for(word, strcspn(word, "="));

    for (int id = 0; id < OPTIONS; id++)
        if (has(command_options(command), id))
            suggestion_consider(&suggestion, option_table[id].name);
    if (suggestion.best)
        return report(STATUS_USAGE, "%s has no option '%s'; did you mean %s?", command->name, word,
                      suggestion.best);
    return report(STATUS_USAGE, "%s has no option '%s'; %ssee 'emberq %s --help'", command->name,
                  word,
                  command->operands > ONE_QUEUE ? "put -- before it if it is not one, or " : "",
                  command->name);
}

static int store_layout(struct settings *settings, const char *source)
{
    struct problem problem;

    layout_free(&settings->layout);
    if (!layout_parse(&settings->layout, source, &problem))
        return report(STATUS_USAGE, "--struct: %s", problem.text);
    return STATUS_DONE;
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
        return value ? report(STATUS_USAGE, "%s takes no value; drop '=%s'", row->name, value)
                     : STATUS_DONE;
    if (!value && !(value = *++*words))
        return report(STATUS_USAGE, "%s needs a value; write %s %s", row->name, row->name,
                      row->value);
    if (row == &option_table[OPTION_STRUCT])
        return store_layout(settings, value);
    if (!row->kind->parse(value, (char *)settings + row->offset))
        return report(STATUS_USAGE, "bad %s '%s'; give %s", row->name, value, row->kind->advice);
    return STATUS_DONE;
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
    enum operands form = command->operands;
    const char *missing = NULL;

    if (form >= ONE_QUEUE && *settings->operands)
        settings->queue = *settings->operands++;
    if (form == QUEUE_AND_COMMAND && !*settings->operands)
        missing = "a command to run";
    if (form >= ONE_QUEUE && !settings->queue)
        missing = "a queue's name";
    if (missing)
        return report(STATUS_USAGE, "%s needs %s; usage: emberq %s %s", command->name, missing,
                      command->name, command->usage);
    if (*settings->operands && (form == NO_OPERANDS || form == ONE_QUEUE))
        return report(STATUS_USAGE, "unexpected '%s'; usage: emberq %s %s", *settings->operands,
                      command->name, command->usage);
    return STATUS_DONE;
}

static void apply_flags(struct settings *settings)
{
    if (GIVEN(settings, NUL))
        settings->framing.format = FORMAT_NUL;
    if (GIVEN(settings, STRUCT))
        settings->framing =
            (struct framing){GIVEN(settings, CSV) ? FORMAT_CSV : FORMAT_STRUCT, &settings->layout};
    if (!GIVEN(settings, COUNT) && (GIVEN(settings, ALL) || GIVEN(settings, FOLLOW)))
        settings->count = UINT64_MAX;
    if (GIVEN(settings, NO_CREATE))
        settings->library.flags |= EMBERQ_NO_CREATE;
    if (GIVEN(settings, FRESH))
        settings->library.flags |= EMBERQ_FRESH;
}

static bool is_option(const struct command *command, const char *word)
{
    const char *value;

    if (command->operands == FOREIGN_WORDS)
        return option_find(WITH(DIR), word, &value);
    return word[0] == '-' && word[1];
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
    };
    for (; !status && *words; words++) {
        if (literal || !is_option(command, *words))
            *operand++ = *words;
        else if (!strcmp(*words, "--"))
            literal = true;
        else
            status = parse_option(settings, command, &words);

        /* A job's options are its own, with or without "--". */
        literal |= command->operands == QUEUE_AND_COMMAND && operand - settings->operands > 1;
    }
    *operand = NULL;
    if (status || GIVEN(settings, HELP) || GIVEN(settings, VERSION))
        return status;
    apply_flags(settings);
    status = check_combinations(settings);
    return status ? status : check_operands(settings, command);
}

void settings_free(struct settings *settings)
{
    layout_free(&settings->layout);
}
