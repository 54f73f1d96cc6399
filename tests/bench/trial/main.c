/* The command line of a trial. The driver runs it many times; run it yourself under a profiler. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/trial/crew.h"
#include "common/units.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define EXIT_USAGE 2

struct settings settings = {
    .size = 64,
    .ring = 1 << 20,
    .batch = 1,
    .count = 1,
    .producers = 1,
    .consumers = 1,
    .backoff_ns = 50 * MICROSECOND,
    .time_ns = 50 * MILLISECOND,
    .deadline_ns = SECOND,
};

static const struct contender *const families[] = {
    emberq_contenders, value_contenders, call_contenders,  wave_contenders,    baseline_contenders,
    ck_contenders,     rte_contenders,   boost_contenders, iceoryx_contenders, zeromq_contenders,
    mq_contenders,     pipe_contenders,  futex_contenders, faulty_contenders,  NULL,
};

static const struct workload {
    const char *name;
    const char *(*run)(void);
    bool any_contender;
    const char *help;
} workloads[] = {
    {"stream", stream_run, true, "from producers to consumers"},
    {"roundtrip", roundtrip_run, true, "there and back"},
    {"waiter", waiter_run, false, "what waiting costs"},
    {"probe", probe_run, false, "a cache line's round trip"},
    {"nack", nack_run, false, "acquire and nack, beside kept messages and of them"},
    {"trays", trays_run, false, "keep and ack in full trays"},
    {"hoard", hoard_run, false, "the memory of kept messages"},
    {"blocked", blocked_run, false, "pops, with producers that wait for room"},
    {"large", large_run, false, "a push of 1 MiB among those"},
    {"prefilled", prefilled_run, false, "single pops from a ring that was filled before"},
    {"close", close_run, false, "closing a push port"},
    {"dead", dead_run, false, "stat and pop, with dead push ports"},
    {"purge", purge_run, false, "the longest request while those are purged"},
    {"delete", delete_run, false, "the longest request while a queue is deleted"},
};

static const char *const waits[] = {"block", "spin", "backoff", "yield"};
static const char *wait_name;

/* Each sets the one of its four targets that is not NULL. */
static const struct option {
    const char *name;
    const char *help;
    uint64_t *number;
    int64_t *duration;
    bool *flag;
    const char **word;
} options[] = {
    {"--size", "bytes of a message (64)", .number = &settings.size},
    {"--ring", "bytes of queue memory (1M)", .number = &settings.ring},
    {"--wait", "block, spin, backoff or yield (block, or else spin)", .word = &wait_name},
    {"--backoff", "how long that wait is (0.05ms)", .duration = &settings.backoff_ns},
    {"--time", "length of the measurement (50ms)", .duration = &settings.time_ns},
    {"--deadline", "time to drain before a run is cut off (1s)", .duration = &settings.deadline_ns},
    {"--zero-copy", "write and read in place", .flag = &settings.zero_copy},
    {"--check-all", "check every word of large messages too", .flag = &settings.check_all},
    {"--batch", "stream: messages in a call (1)", .number = &settings.batch},
    {"--producers", "stream: how many (1)", .number = &settings.producers},
    {"--consumers", "stream: how many (1)", .number = &settings.consumers},
    {"--backlog", "stream: push this many, pop them, and repeat", .number = &settings.backlog},
    {"--gap", "roundtrip: idle time before each leg", .duration = &settings.gap_ns},
    {"--handles", "emberq: idle handles on the queue", .number = &settings.handles},
    {"--queues", "emberq: idle queues of 64k in the daemon", .number = &settings.queues},
    {"--count", "kept messages, blocked producers, dead ports or a round trip's messages (1)",
     .number = &settings.count},
    {"--rate", "waiter: messages a second (0)", .number = &settings.rate},
    {"--port", "waiter, prefilled: send through a push port", .flag = &settings.port},
};

static void help_print(void)
{
    puts("usage: trial WORKLOAD [CONTENDER] [OPTION...]\n");
    for (size_t i = 0; i < LENGTH(workloads); i++)
        printf("  %-12s %s\n", workloads[i].name, workloads[i].help);
    putchar('\n');
    for (size_t i = 0; i < LENGTH(options); i++)
        printf("  %-12s %s\n", options[i].name, options[i].help);
    printf("\ncontenders:");
    for (size_t i = 0; families[i]; i++)
        for (const struct contender *contender = families[i]; contender->name; contender++)
            printf(" %s", contender->name);
    putchar('\n');
}

static _Noreturn __attribute__((format(printf, 1, 2))) void refuse(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fputs("trial: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("; see --help\n", stderr);
    va_end(arguments);
    exit(EXIT_USAGE);
}

static const struct workload *workload_find(const char *name)
{
    for (size_t i = 0; i < LENGTH(workloads); i++)
        if (strcmp(workloads[i].name, name) == 0)
            return &workloads[i];
    refuse("no workload is called '%s'", name);
}

static const struct contender *contender_find(const char *name)
{
    for (size_t i = 0; families[i]; i++)
        for (const struct contender *contender = families[i]; contender->name; contender++)
            if (strcmp(contender->name, name) == 0)
                return contender;
    refuse("no contender is called '%s'", name);
}

static const struct option *option_find(const char *name)
{
    for (size_t i = 0; i < LENGTH(options); i++)
        if (strcmp(options[i].name, name) == 0)
            return &options[i];
    refuse("no option is called '%s'", name);
}

static enum wait wait_find(const char *name)
{
    for (size_t i = 0; i < LENGTH(waits); i++)
        if (strcmp(waits[i], name) == 0)
            return (enum wait)i;
    refuse("no way to wait is called '%s'", name);
}

static void options_parse(char **words)
{
    for (; *words; words++) {
        const struct option *option = option_find(*words);

        if (option->flag)
            *option->flag = true;
        else if (!*++words)
            refuse("%s needs a value", option->name);
        else if (option->word)
            *option->word = *words;
        else if (option->number ? !units_parse_size(*words, option->number)
                                : !units_parse_duration(*words, option->duration))
            refuse("%s cannot be '%s'", option->name, *words);
    }
}

static void settings_check(const struct workload *workload)
{
    const struct settings *s = &settings;
    unsigned abilities = s->contender->abilities;
    bool crowd = s->producers > 1 || s->consumers > 1;
    const struct {
        bool broken;
        const char *rule;
    } rules[] = {
        {s->size < 16 || s->size % 16, "--size must be a multiple of 16"},
        {s->ring & (s->ring - 1) || s->ring > 1U << 31, "--ring must be a power of two, to 2G"},
        {s->size > s->ring / 4, "--size must be at most a quarter of --ring"},
        {s->batch < 1 || s->batch > 4096, "--batch must be from 1 to 4096"},
        {s->producers - 1 >= CREW_MAX / 2 || s->consumers - 1 >= CREW_MAX / 2,
         "--producers and --consumers must be from 1 to 32"},
        {s->count < 1, "--count must be at least 1"},
        {s->rate > 100000, "--rate must be at most 100000"},
        {s->backlog > s->ring / 2 / (s->size | 1), "--backlog must fit in half of --ring"},
        {s->batch > 1 && (s->consumers > 1 || s->zero_copy), "--batch needs one copying consumer"},
        {s->backlog && crowd, "--backlog needs one producer and one consumer"},
        {workload->run != stream_run && (crowd || s->batch > 1 || s->backlog),
         "--batch, --backlog, --producers and --consumers are for a stream"},
        {!workload->any_contender && s->contender != emberq_contenders,
         "this workload takes no contender"},
        {abilities & ONLY_CALLS && (workload->run != roundtrip_run || s->count > 1),
         "this contender takes only round trips of one message"},
        {s->wait == WAIT_BLOCK && !(abilities & CAN_BLOCK), "this contender cannot block"},
        {s->zero_copy && !(abilities & CAN_LEND), "this contender has no zero-copy calls"},
        {crowd && !(abilities & CAN_SHARE), "this contender takes one producer and one consumer"},
    };

    for (size_t i = 0; i < LENGTH(rules); i++)
        if (rules[i].broken)
            refuse("%s", rules[i].rule);
}

int main(int count, char **words)
{
    if (count < 2 || strcmp(words[1], "--help") == 0) {
        help_print();
        return count < 2 ? EXIT_USAGE : EXIT_SUCCESS;
    }

    const struct workload *workload = workload_find(words[1]);
    bool named = count > 2 && words[2][0] != '-';
    const struct contender *contender = contender_find(named ? words[2] : "emberq");

    options_parse(words + 2 + named);
    report_open();
    if (contender->missing)
        skip("built without %s: run make setup-bench", contender->missing);
    if (!wait_name)
        wait_name = contender->abilities & CAN_BLOCK ? "block" : "spin";
    settings.contender = contender;
    settings.wait = wait_find(wait_name);
    settings_check(workload);
    crew_open();
    report_print(workload->run());
    return EXIT_SUCCESS;
}
