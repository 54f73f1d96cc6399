/* The options, and how each kind of value is read. */
#include <stdlib.h>
#include <string.h>

#include "cli/options.h"
#include "clock.h"
#include "common/units.h"

#define MOST_REPLICAS 5
#define WIDEST_WINDOW 16384
#define LARGEST_REPLY (1 << 30)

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

/* The struct parser has the better words for an empty one. */
static bool parse_source(const char *text, void *value)
{
    *(const char **)value = text;
    return true;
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

static bool parse_replicas(const char *text, void *value)
{
    return parse_up_to(text, value, MOST_REPLICAS);
}

static bool parse_window(const char *text, void *value)
{
    return parse_up_to(text, value, WIDEST_WINDOW);
}

/* To the library, a size or a mode of 0 would mean the default. */
static bool parse_size(const char *text, void *value)
{
    return units_parse_size(text, value) && *(uint64_t *)value > 0;
}

static bool parse_reply_size(const char *text, void *value)
{
    return parse_size(text, value) && *(uint64_t *)value <= LARGEST_REPLY;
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

static bool parse_ack_wait(const char *text, void *value)
{
    int64_t *time = value;

    return units_parse_duration(text, time) && *time >= 100 * MILLISECOND && *time <= 3600 * SECOND;
}

static const struct value_kind
    a_format = {parse_format, "lines, nul, raw, framed or jsonl", format_names},
    a_name = {parse_text, "a name", NULL}, a_folder = {parse_text, "a folder", NULL},
    a_file = {parse_text, "a file", NULL}, a_layout = {parse_source, "a C struct", NULL},
    a_gpu_list = {parse_text, "GPUs with commas between them, such as 0,1,2,3", NULL},
    a_count = {parse_count, "a whole number", NULL},
    a_positive = {parse_positive, "a whole number from 1 up", NULL},
    a_job_count = {parse_jobs, "a whole number from 1 to 256", NULL},
    a_replica_count = {parse_replicas, "a whole number from 1 to 5", NULL},
    a_window = {parse_window, "a whole number from 1 to 16384", NULL},
    an_ack_wait = {parse_ack_wait, "a time from 100ms to 1h", NULL},
    a_size = {parse_size, "a size above 0, such as 4096, 64k or 8M", NULL},
    a_reply_size = {parse_reply_size, "a size from 1 to 1G, such as 4096, 64k or 8M", NULL},
    a_mode = {parse_mode, "octal permissions, such as 0600 or 0660", NULL},
    a_duration = {parse_duration, "a time such as 0, 1.5, 250ms, 2s or 5m", NULL},
    a_period = {parse_period, "a time above 0, such as 1.5, 250ms, 2s or 5m", NULL};

#define INTO_FROM(kind, field, variable) &(kind), offsetof(struct settings, field), variable
#define INTO(kind, field) INTO_FROM(kind, field, NULL)
#define NO_VALUE NULL, 0, NULL

const struct option_row option_table[OPTIONS] = {
    [OPTION_COUNT] = {"--count", "-n", "N", "print N messages", INTO(a_count, count)},
    [OPTION_MOST] = {"--count", "-n", "N", "move at most N messages", INTO(a_count, count)},
    [OPTION_ALL] = {"--all", NULL, NULL, "print what is there now, without waiting", NO_VALUE},
    [OPTION_FOLLOW] = {"--follow", "-f", NULL, "go on until the stream ends", NO_VALUE},
    [OPTION_FOLLOW_LOG] = {"--follow", "-f", NULL, "go on with new lines as they come", NO_VALUE},
    [OPTION_LAST] = {"--last", "-n", "N", "begin with the last N lines", INTO(a_count, count)},
    [OPTION_JOBS] = {"--jobs", "-j", "N", "run up to N jobs at once (1, or one for each GPU)",
                     INTO(a_job_count, jobs)},
    [OPTION_GPUS] = {"--gpus", NULL, "LIST", "give each job one of these GPUs, such as 0,1,2,3",
                     INTO(a_gpu_list, gpus)},
    [OPTION_RETRIES] = {"--retries", NULL, "N", "try a failed message N more times (3)",
                        INTO(a_count, retries)},
    [OPTION_BACKOFF] = {"--backoff", NULL, "TIME", "pause before the first retry; doubles (200ms)",
                        INTO(a_duration, backoff)},
    [OPTION_DEAD_LETTER] = {"--dead-letter", NULL, "QUEUE",
                            "where a message goes after its last try (QUEUE.dead)",
                            INTO(a_name, dead_letter)},
    [OPTION_FAIL_ON_DEAD] = {"--fail-on-dead", NULL, NULL, "exit with 1 if there were dead letters",
                             NO_VALUE},
    [OPTION_JOB_TIMEOUT] = {"--job-timeout", NULL, "TIME", "end and fail a job that takes longer",
                            INTO(a_period, job_timeout)},
    [OPTION_JOBLOG] = {"--joblog", NULL, "FILE", "add a line of JSON to this file for each try",
                       INTO(a_file, joblog)},
    [OPTION_REPLY] = {"--reply", NULL, NULL, "serve calls: a job's stdout is the reply", NO_VALUE},
    [OPTION_OUTPUT] = {"--output", NULL, "QUEUE", "push each job's stdout there, as one message",
                       INTO(a_name, output)},
    [OPTION_SEAL_OUTPUT] = {"--seal", NULL, NULL, "seal the output queue when the work is done",
                            NO_VALUE},
    [OPTION_UNTIL_EMPTY] = {"--all", NULL, NULL, "stop once the queue is empty", NO_VALUE},
    [OPTION_JOB_FORMAT] = {"--format", NULL, "FORMAT",
                           "what a job gets: raw, lines, nul, framed or jsonl",
                           INTO(a_format, framing.format)},
    [OPTION_FORMAT] = {"--format", NULL, "FORMAT", "lines (default), nul, raw, framed or jsonl",
                       INTO(a_format, framing.format)},
    [OPTION_NUL] = {"--null", "-0", NULL, "the same as --format nul", NO_VALUE},
    [OPTION_STRUCT] = {"--struct", NULL, "LAYOUT", "messages are this C struct, written as JSON",
                       INTO(a_layout, layout)},
    [OPTION_REPLY_STRUCT] = {"--struct", NULL, "LAYOUT",
                             "replies are this C struct, printed as JSON",
                             INTO(a_layout, reply_layout)},
    [OPTION_CSV] = {"--csv", NULL, NULL, "structs are rows of CSV, under a header", NO_VALUE},
    [OPTION_SKIP_EMPTY] = {"--skip-empty", NULL, NULL, "drop empty messages", NO_VALUE},
    [OPTION_SEAL] = {"--seal", NULL, NULL, "seal the queue after the last message", NO_VALUE},
    [OPTION_MAX_REPLY] = {"--max-reply", NULL, "SIZE",
                          "the largest reply (1M for call, 64M for work)",
                          INTO(a_reply_size, max_reply)},
    [OPTION_CALLS] = {"--calls", NULL, NULL, "make a call queue, whose requests get replies",
                      NO_VALUE},
    [OPTION_LOG] = {"--log", NULL, NULL, "make a log, which keeps the newest lines", NO_VALUE},
    [OPTION_RECORD_TYPE] = {"--struct", NULL, "LAYOUT", "every message is this C struct",
                            INTO(a_layout, layout)},
    [OPTION_SIZE] = {"--size", NULL, "SIZE", "bytes in each ring (8M, or 4M in a log)",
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
    [OPTION_MAX_MEMORY] = {"--max-memory", NULL, "SIZE",
                           "for all queues together (half of the machine's)",
                           INTO(a_size, max_memory)},
    [OPTION_REMOVE] = {"--remove", NULL, NULL, "also delete its queues, and free their memory",
                       NO_VALUE},
    [OPTION_REPLICAS] = {"--replicas", NULL, "N", "copies of a stream that has to be made (1)",
                         INTO(a_replica_count, replicas)},
    [OPTION_SUBJECT] = {"--subject", NULL, "SUBJECT", "out: what to publish to (the stream's own)",
                        INTO(a_name, subject)},
    [OPTION_LOSSY] = {"--lossy", NULL, NULL, "out: accept a stream that drops unread messages",
                      NO_VALUE},
    [OPTION_CONSUMER] = {"--consumer", NULL, "NAME",
                         "in: bridges with the same one share messages (emberq)",
                         INTO(a_name, consumer)},
    [OPTION_OVERSIZED] = {"--dead-letter", NULL, "QUEUE",
                          "where oversized messages go (out: QUEUE.dead; in: none)",
                          INTO(a_name, dead_letter)},
    [OPTION_WINDOW] = {"--window", NULL, "N", "the most messages on their way at once (1024)",
                       INTO(a_window, window)},
    [OPTION_ACK_WAIT] = {"--ack-wait", NULL, "TIME",
                         "an unacknowledged message goes again after this (10s)",
                         INTO(an_ack_wait, ack_wait)},
    [OPTION_CROSSING_TIMEOUT] = {"--timeout", NULL, "TIME",
                                 "give up, with status 3, if nothing crosses for this long",
                                 INTO(a_period, timeout)},
    [OPTION_USER] = {"--user", NULL, "NAME", "log in as this user",
                     INTO_FROM(a_name, user, "NATS_USER")},
    [OPTION_PASSWORD_FILE] = {"--password-file", NULL, "FILE",
                              "that user's password (or $NATS_PASSWORD)",
                              INTO(a_file, password_file)},
    [OPTION_TOKEN_FILE] = {"--token-file", NULL, "FILE", "log in with a token (or $NATS_TOKEN)",
                           INTO(a_file, token_file)},
    [OPTION_CREDS] = {"--creds", NULL, "FILE", "log in with a JWT and its seed",
                      INTO_FROM(a_file, creds_file, "NATS_CREDS")},
    [OPTION_TLS_CA] = {"--tls-ca", NULL, "FILE", "trust these certificates",
                       INTO_FROM(a_file, ca_file, "NATS_CA")},
    [OPTION_TLS_CERT] = {"--tls-cert", NULL, "FILE", "the bridge's certificate",
                         INTO_FROM(a_file, cert_file, "NATS_CERT")},
    [OPTION_TLS_KEY] = {"--tls-key", NULL, "FILE", "its private key",
                        INTO_FROM(a_file, key_file, "NATS_KEY")},
    [OPTION_TIMEOUT] = {"--timeout", NULL, "TIME", "give up, with status 3, after a wait this long",
                        INTO(a_duration, timeout)},
    [OPTION_NO_CREATE] = {"--no-create", NULL, NULL, "fail instead of creating what is missing",
                          NO_VALUE},
    [OPTION_DIR] = {"--dir", NULL, "DIR", "the daemon's folder ($EMBERQ_DIR, or the usual ones)",
                    INTO(a_folder, library.dir)},
    [OPTION_HELP] = {"--help", "-h", NULL, "show help", NO_VALUE},
    [OPTION_VERSION] = {"--version", NULL, NULL, "show the version", NO_VALUE},
};
