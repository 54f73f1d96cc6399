/*
 * The bridge's options follow emberq's rules: anywhere before a "--", and never abbreviated. A
 * complaint quotes no word that might be a misplaced secret.
 */
#include "bridge/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <emberq/emberq.h>

#include "clock.h"
#include "report.h"
#include "suggest.h"
#include "util/units.h"

#define USAGE_OUT "emberq bridge out QUEUE URL"
#define USAGE_IN "emberq bridge in URL QUEUE"
#define OPERANDS 3
#define REPLICAS_MAX 5

static bool read_word(const char *text, void *value)
{
    *(const char **)value = text;
    return *text;
}

static bool read_name(const char *text, void *value)
{
    return read_word(text, value) && address_is_name(text);
}

static bool read_subject(const char *text, void *value)
{
    size_t length = strcspn(text, " \t\r\n*>");

    return read_word(text, value) && !text[length] && length <= NATS_NAME_MAX && *text != '.' &&
           text[length - 1] != '.' && !strstr(text, "..");
}

static bool read_count(const char *text, uint32_t *value, uint32_t most)
{
    uint64_t count = 0;

    *value = units_parse_count(text, &count) && count <= most ? (uint32_t)count : 0;
    return *value;
}

static bool read_replicas(const char *text, void *value)
{
    return read_count(text, value, REPLICAS_MAX);
}

static bool read_window(const char *text, void *value)
{
    return read_count(text, value, WINDOW_MAX);
}

static bool read_timeout(const char *text, void *value)
{
    return units_parse_duration(text, value) && *(int64_t *)value > 0;
}

static bool read_ack_wait(const char *text, void *value)
{
    int64_t *time = value;

    return units_parse_duration(text, time) && *time >= 100 * MILLISECOND && *time <= 3600 * SECOND;
}

#define AT(field) offsetof(struct plan, field)
#define A_FILE read_word, "a file"

static const struct flag {
    const char *name;
    const char *value; /* its name in --help; NULL where there is none */
    size_t offset;
    const char *help;
    bool (*read)(const char *text, void *value);
    const char *advice;
    const char *variable; /* stands in for the option */
} flags[] = {
    {"--replicas", "N", AT(replicas), "copies of a stream that has to be made (1)", read_replicas,
     "a whole number from 1 to 5", NULL},
    {"--subject", "SUBJECT", AT(subject), "out: what to publish to (the stream's own)",
     read_subject, "words joined by dots, with no wildcard", NULL},
    {"--consumer", "NAME", AT(consumer), "in: bridges with the same one share messages (emberq)",
     read_name, "letters, digits, _ and -", NULL},
    {"--dead-letter", "QUEUE", AT(dead_letter),
     "where oversized messages go (out: QUEUE.dead; in: none)", read_word, "a name", NULL},
    {"--window", "N", AT(window), "the most messages on their way at once (1024)", read_window,
     "a whole number from 1 to 16384", NULL},
    {"--ack-wait", "TIME", AT(ack_wait), "an unacknowledged message goes again after this (10s)",
     read_ack_wait, "a time from 100ms to 1h", NULL},
    {"--timeout", "TIME", AT(timeout), "give up, with status 3, if nothing crosses for this long",
     read_timeout, "a time above 0, such as 1.5, 250ms, 2s or 5m", NULL},
    {"--user", "NAME", AT(user), "log in as this user", read_word, "a name", "NATS_USER"},
    {"--password-file", "FILE", AT(password_file), "that user's password (or $NATS_PASSWORD)",
     A_FILE, NULL},
    {"--token-file", "FILE", AT(token_file), "log in with a token (or $NATS_TOKEN)", A_FILE, NULL},
    {"--creds", "FILE", AT(creds_file), "log in with a JWT and its seed", A_FILE, "NATS_CREDS"},
    {"--tls-ca", "FILE", AT(ca_file), "trust these certificates", A_FILE, "NATS_CA"},
    {"--tls-cert", "FILE", AT(cert_file), "the bridge's certificate", A_FILE, "NATS_CERT"},
    {"--tls-key", "FILE", AT(key_file), "its private key", A_FILE, "NATS_KEY"},
    {"--no-create", NULL, AT(no_create), "fail if the queue or the stream does not exist", NULL,
     NULL, NULL},
    {"--dir", "DIR", AT(dir), "the daemon's folder ($EMBERQ_DIR, or the usual ones)", read_word,
     "a folder", NULL},
    {"--help", NULL, AT(help), "show help", NULL, NULL, NULL},
    {"--version", NULL, AT(version), "show the version", NULL, NULL, NULL},
    {0},
};

void plan_print_help(void)
{
    printf("Usage: " USAGE_OUT " [OPTION...]\n"
           "       " USAGE_IN " [OPTION...]\n\n"
           "Carries messages from a queue out to a NATS JetStream stream, or from one in to a\n"
           "queue, at least once. URL is nats://HOST:PORT[,HOST:PORT...]/STREAM, or tls://...\n"
           "It creates a missing queue or stream, and waits for a server that is down. 'out'\n"
           "ends when its queue is sealed and drained. SIGINT and SIGTERM end both in order.\n\n"
           "Options:\n");
    for (const struct flag *flag = flags; flag->name; flag++) {
        printf("  %s %-*s %s", flag->name, 20 - (int)strlen(flag->name),
               flag->value ? flag->value : "", flag->help);
        if (flag->variable)
            printf(" ($%s)", flag->variable);
        printf("\n");
    }
    printf("\nExamples:\n"
           "  emberq bridge out results nats://hub:4222/results\n"
           "  emberq bridge in nats://hub:4222/jobs jobs\n"
           "  emberq bridge out results tls://a,b,c/results --replicas 3 --creds node.creds\n");
}

static int refuse_flag(const char *word, int length)
{
    struct suggestion suggestion = suggestion_for(word, (size_t)length);

    for (const struct flag *flag = flags; flag->name; flag++)
        suggestion_consider(&suggestion, flag->name);
    if (!suggestion.best)
        return report(STATUS_USAGE, "bridge has no option '%.*s'; see 'emberq bridge --help'",
                      length, word);
    return report(STATUS_USAGE, "bridge has no option '%.*s'; did you mean %s?", length, word,
                  suggestion.best);
}

/* Steps `*words` onto the option's value, if that is a word of its own. */
static int read_flag(struct plan *plan, char ***words)
{
    const char *word = strcmp(**words, "-h") ? **words : "--help";
    size_t length = word[1] == '-' ? strcspn(word, "=") : 2;
    const char *value = word[length] ? word + length + 1 : NULL;
    const struct flag *flag = flags;

    while (flag->name && (strlen(flag->name) != length || strncmp(flag->name, word, length) != 0))
        flag++;
    if (!flag->name)
        return refuse_flag(word, (int)length);

    void *field = (char *)plan + flag->offset;

    if (!flag->value) {
        *(bool *)field = true;
        return value ? report(STATUS_USAGE, "%s takes no value; drop it", flag->name) : STATUS_DONE;
    }
    if (!value)
        value = *++*words;
    if (!value || !flag->read(value, field))
        return report(STATUS_USAGE, "%s needs %s", flag->name, flag->advice);
    return STATUS_DONE;
}

static int read_operands(struct plan *plan, const char *const *operands, size_t count)
{
    plan->outward = count && !strcmp(operands[0], "out");
    if (!plan->outward && (!count || strcmp(operands[0], "in") != 0))
        return report(STATUS_USAGE, "bridge needs a direction; usage: " USAGE_OUT ", or " USAGE_IN);

    const char *usage = plan->outward ? USAGE_OUT : USAGE_IN;

    if (count != OPERANDS)
        return report(STATUS_USAGE, "too %s arguments; usage: %s",
                      count < OPERANDS ? "few" : "many", usage);
    plan->queue = operands[plan->outward ? 1 : 2];
    if (strpbrk(plan->queue, ":@"))
        return report(STATUS_USAGE, "a URL stands in the queue's place; usage: %s", usage);
    return address_parse(&plan->address, operands[plan->outward ? 2 : 1]);
}

static const char *find_conflict(const struct plan *plan)
{
    if (plan->outward && plan->consumer)
        return "--consumer is for 'bridge in'; drop it";
    if (!plan->outward && plan->subject)
        return "--subject is for 'bridge out'; drop it";
    if (plan->dead_letter && !strcmp(plan->dead_letter, plan->queue))
        return "--dead-letter names the queue itself; choose another";
    if (!plan->cert_file != !plan->key_file)
        return "--tls-cert and --tls-key go together; give both";
    return NULL;
}

static void read_environment(struct plan *plan)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        const char *value = flag->variable ? getenv(flag->variable) : NULL;

        if (value && *value)
            flag->read(value, (char *)plan + flag->offset);
    }
}

int plan_parse(struct plan *plan, char **words)
{
    const char *const *operands = (const char *const *)words;
    char **end = words;
    int status = STATUS_DONE;

    *plan = (struct plan){.window = 1024, .timeout = EMBERQ_FOREVER};
    read_environment(plan);
    for (bool options = true; !status && *words; words++) {
        if (options && !strcmp(*words, "--"))
            options = false;
        else if (options && **words == '-' && (*words)[1])
            status = read_flag(plan, &words);
        else
            *end++ = *words;
    }
    if (status || plan->help || plan->version)
        return status;
    status = read_operands(plan, operands, (size_t)((const char *const *)end - operands));
    if (!status && find_conflict(plan))
        status = report(STATUS_USAGE, "%s", find_conflict(plan));
    plan->address.tls |= plan->ca_file || plan->cert_file;
    plan->ack_wait_given = plan->ack_wait;
    if (!plan->ack_wait)
        plan->ack_wait = 10 * SECOND;
    if (!plan->consumer)
        plan->consumer = "emberq";
    return status;
}
