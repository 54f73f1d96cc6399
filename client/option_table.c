/* The options, and how each kind of value is read. */
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "util/units.h"

#define MOST_JOBS 256

/* In the order of `enum format`. */
static const char *const format_names[] = {"lines", "nul", "raw", "framed", "jsonl", NULL};

static bool parse_format(const char *text, void *value)
{
    for (int i = 0; format_names[i]; i++) {
        if (!strcmp(text, format_names[i])) {
            *(enum format *)value = (enum format)i;
            return true;
        }
    }
    return false;
}

static bool parse_text(const char *text, void *value)
{
    *(const char **)value = text;
    return *text != '\0';
}

static bool parse_count(const char *text, void *value)
{
    return units_parse_count(text, value);
}

static bool parse_up_to(const char *text, uint32_t *value, uint32_t most)
{
    uint64_t count;
    bool valid = units_parse_count(text, &count) && count >= 1 && count <= most;

    *value = (uint32_t)count;
    return valid;
}

static bool parse_positive(const char *text, void *value)
{
    return parse_up_to(text, value, UINT32_MAX);
}

static bool parse_jobs(const char *text, void *value)
{
    return parse_up_to(text, value, MOST_JOBS);
}

/* To the library, a size or a mode of 0 would mean the default. */
static bool parse_size(const char *text, void *value)
{
    return units_parse_size(text, value) && *(uint64_t *)value > 0;
}

static bool parse_mode(const char *text, void *value)
{
    unsigned long mode = strtoul(text, NULL, 8);

    *(uint32_t *)value = (uint32_t)mode;
    return !text[strspn(text, "01234567")] && mode > 0 && mode <= 0777;
}

static bool parse_duration(const char *text, void *value)
{
    return units_parse_duration(text, value);
}

static bool parse_period(const char *text, void *value)
{
    return units_parse_duration(text, value) && *(int64_t *)value > 0;
}

static const struct value_kind
    a_format = {parse_format, "lines, nul, raw, framed or jsonl", format_names},
    a_name = {parse_text, "a name", NULL}, a_folder = {parse_text, "a folder", NULL},
    a_count = {parse_count, "a whole number", NULL},
    a_positive = {parse_positive, "a whole number from 1 up", NULL},
    a_job_count = {parse_jobs, "a whole number from 1 to 256", NULL},
    a_size = {parse_size, "a size above 0, such as 4096, 64k or 8M", NULL},
    a_mode = {parse_mode, "octal permissions, such as 0600 or 0660", NULL},
    a_duration = {parse_duration, "a time such as 0, 1.5, 250ms, 2s or 5m", NULL},
    a_period = {parse_period, "a time above 0, such as 1.5, 250ms, 2s or 5m", NULL};

#define INTO(kind, field) &(kind), offsetof(struct settings, field)
#define NO_VALUE NULL, 0

const struct option_row option_table[OPTIONS] = {
    [OPTION_COUNT] = {"--count", "-n", "N", "print N messages", INTO(a_count, count)},
    [OPTION_ALL] = {"--all", NULL, NULL, "print what is there now, without waiting", NO_VALUE},
    [OPTION_FOLLOW] = {"--follow", "-f", NULL, "go on until the stream ends", NO_VALUE},
    [OPTION_JOBS] = {"--jobs", "-j", "N", "run up to N jobs at once (1)", INTO(a_job_count, jobs)},
    [OPTION_RETRIES] = {"--retries", NULL, "N", "try a failed message N more times (3)",
                        INTO(a_count, retries)},
    [OPTION_BACKOFF] = {"--backoff", NULL, "TIME", "pause before the first retry; doubles (200ms)",
                        INTO(a_duration, backoff)},
    [OPTION_DEAD_LETTER] = {"--dead-letter", NULL, "QUEUE",
                            "where a message goes after its last try (QUEUE.dead)",
                            INTO(a_name, dead_letter)},
    [OPTION_JOB_TIMEOUT] = {"--job-timeout", NULL, "TIME", "end and fail a job that takes longer",
                            INTO(a_period, job_timeout)},
    [OPTION_OUTPUT] = {"--output", NULL, "QUEUE", "push each job's stdout there, as one message",
                       INTO(a_name, output)},
    [OPTION_SEAL_OUTPUT] = {"--seal", NULL, NULL, "seal the output queue when the work is done",
                            NO_VALUE},
    [OPTION_UNTIL_EMPTY] = {"--all", NULL, NULL, "stop once the queue is empty", NO_VALUE},
    [OPTION_FORMAT] = {"--format", NULL, "FORMAT", "lines (default), nul, raw, framed or jsonl",
                       INTO(a_format, framing.format)},
    [OPTION_NUL] = {"--null", "-0", NULL, "the same as --format nul", NO_VALUE},
    [OPTION_STRUCT] = {"--struct", NULL, "LAYOUT", "messages are this C struct, written as JSON",
                       NO_VALUE},
    [OPTION_CSV] = {"--csv", NULL, NULL, "print structs as CSV, with a header", NO_VALUE},
    [OPTION_SKIP_EMPTY] = {"--skip-empty", NULL, NULL, "drop empty messages", NO_VALUE},
    [OPTION_SEAL] = {"--seal", NULL, NULL, "seal the queue after the last message", NO_VALUE},
    [OPTION_SIZE] = {"--size", NULL, "SIZE", "bytes in each ring (8M)",
                     INTO(a_size, library.ring_size)},
    [OPTION_MAX_MESSAGE] = {"--max-message", NULL, "SIZE",
                            "the largest message (1M, or a quarter of a small ring)",
                            INTO(a_size, library.max_message)},
    [OPTION_MODE] = {"--mode", NULL, "MODE", "who may use it, in octal (0600)",
                     INTO(a_mode, library.mode)},
    [OPTION_GROUP] = {"--group", NULL, "GROUP", "the group that the mode speaks of (yours)",
                      INTO(a_name, library.group)},
    [OPTION_PRODUCERS] = {"--producers", NULL, "N", "how many seals end the stream (1)",
                          INTO(a_positive, library.producers)},
    [OPTION_FRESH] = {"--fresh", NULL, NULL, "replace the queue with a new, empty, unsealed one",
                      NO_VALUE},
    [OPTION_IF_EXISTS] = {"--if-exists", NULL, NULL, "succeed if there is no such queue", NO_VALUE},
    [OPTION_JSON] = {"--json", NULL, NULL, "print JSON, for programs", NO_VALUE},
    [OPTION_INTERVAL] = {"--interval", NULL, "TIME", "time between updates (1s)",
                         INTO(a_period, interval)},
    [OPTION_TIMEOUT] = {"--timeout", NULL, "TIME", "give up, with status 3, after a wait this long",
                        INTO(a_duration, timeout)},
    [OPTION_NO_CREATE] = {"--no-create", NULL, NULL, "fail if the queue does not exist", NO_VALUE},
    [OPTION_DIR] = {"--dir", NULL, "DIR", "the daemon's folder ($EMBERQ_DIR, or the usual ones)",
                    INTO(a_folder, library.dir)},
    [OPTION_HELP] = {"--help", "-h", NULL, "show help", NO_VALUE},
    [OPTION_VERSION] = {"--version", NULL, NULL, "show the version", NO_VALUE},
};
