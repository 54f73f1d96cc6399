/* Every option of every command, in one table, and the parser that fills in `struct settings`. */
#pragma once

#include <stdbool.h>

#include <emberq/emberq.h>

#include "format/format.h"

/* In the order in which --help lists them. */
enum option_id {
    OPTION_COUNT,
    OPTION_MOST,
    OPTION_ALL,
    OPTION_FOLLOW,
    OPTION_FOLLOW_LOG,
    OPTION_LAST,
    OPTION_JOBS,
    OPTION_GPUS,
    OPTION_RETRIES,
    OPTION_BACKOFF,
    OPTION_DEAD_LETTER,
    OPTION_FAIL_ON_DEAD,
    OPTION_JOB_TIMEOUT,
    OPTION_JOBLOG,
    OPTION_REPLY,
    OPTION_OUTPUT,
    OPTION_SEAL_OUTPUT,
    OPTION_UNTIL_EMPTY,
    OPTION_JOB_FORMAT,
    OPTION_FORMAT,
    OPTION_NUL,
    OPTION_STRUCT,
    OPTION_REPLY_STRUCT,
    OPTION_CSV,
    OPTION_SKIP_EMPTY,
    OPTION_SEAL,
    OPTION_MAX_REPLY,
    OPTION_CALLS,
    OPTION_LOG,
    OPTION_RECORD_TYPE,
    OPTION_SIZE,
    OPTION_MAX_MESSAGE,
    OPTION_MODE,
    OPTION_GROUP,
    OPTION_PRODUCERS,
    OPTION_FRESH,
    OPTION_IF_EXISTS,
    OPTION_JSON,
    OPTION_INTERVAL,
    OPTION_MAX_MEMORY,
    OPTION_REMOVE,
    OPTION_REPLICAS,
    OPTION_SUBJECT,
    OPTION_LOSSY,
    OPTION_CONSUMER,
    OPTION_OVERSIZED,
    OPTION_WINDOW,
    OPTION_ACK_WAIT,
    OPTION_CROSSING_TIMEOUT,
    OPTION_USER,
    OPTION_PASSWORD_FILE,
    OPTION_TOKEN_FILE,
    OPTION_CREDS,
    OPTION_TLS_CA,
    OPTION_TLS_CERT,
    OPTION_TLS_KEY,
    OPTION_TIMEOUT,
    OPTION_NO_CREATE,
    OPTION_DIR,
    OPTION_HELP,
    OPTION_VERSION,
    OPTIONS
};

/* A set of options is a word of these. */
_Static_assert(OPTIONS <= 64, "a set of options no longer fits a word");
#define WITH(name) (1ULL << OPTION_##name)
#define COMMON_OPTIONS (WITH(DIR) | WITH(HELP) | WITH(VERSION))

#define MOST_JOBS 256

struct settings {
    uint64_t given; /* which options were; all that there is to know of a flag */

    const char *queue;
    char **operands; /* those after the first queue, ended by NULL */
    bool has_dashes; /* a "--" ended the options */

    emberq_options library;
    struct framing framing;
    const char *layout; /* the source of a struct */
    const char *reply_layout;
    uint64_t max_reply; /* 0 if not given */
    uint64_t count;
    int64_t timeout;
    int64_t interval;
    uint64_t max_memory;
    const char *dead_letter;

    /* work */
    uint32_t jobs;
    const char *gpus;
    uint64_t retries;
    int64_t backoff;
    int64_t job_timeout;
    const char *joblog;
    const char *output;

    /* bridge */
    uint32_t replicas; /* 0 if not given */
    uint32_t window;
    int64_t ack_wait;
    const char *subject;
    const char *consumer;
    const char *user;
    const char *password_file;
    const char *token_file;
    const char *creds_file;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
};

#define GIVEN(settings, name) (((settings)->given & WITH(name)) != 0)

/* What an option's value looks like. */
struct value_kind {
    bool (*parse)(const char *text, void *value);
    const char *advice;
    const char *const *choices; /* for completion; ended by NULL */
};

struct option_row {
    const char *name;  /* "--format" */
    const char *alias; /* "-f", or NULL */
    const char *value; /* its name in --help; NULL for a flag */
    const char *help;
    const struct value_kind *kind;
    size_t offset;        /* in the settings */
    const char *variable; /* of the environment, which stands in for it */
};

extern const struct option_row option_table[OPTIONS];

/* Finds "--name", "--name=value", "-n" or "-n5" in a set. `*value` is the attached one, or NULL. */
const struct option_row *option_find(uint64_t set, const char *word, const char **value);

struct command;

/* Parses the words after the program's name, less the command's, in place. Returns a status. */
int settings_parse(struct settings *settings, const struct command *command, char **words);
