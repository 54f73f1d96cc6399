/*
 * The soak: producers and consumers of every kind on one queue, or with --calls callers and
 * servers, under random SIGKILL, SIGSTOP and daemon restarts. The seed fixes the dice but not the
 * scheduler. docs/testing.md explains the report. The exit status is 1 if there was any fault.
 */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/units.h"
#include "soak/round.h"
#include "support/daemon.h"

#define KILLS_PER_ROUND 200

static _Noreturn void misuse(void)
{
    fputs("Usage: soak [--kills N] [--seed N] [--patience SECONDS] [--plant FAULT]\n"
          "            [--release BUILD], in build/released/soak only\n"
          "            [--calls [--python 'PYTHON tests/soak/relay.py']]\n"
          "FAULT is lost, torn, wedged or leaked; or reordered, duplicated or invented;\n"
          "or with --calls: wrong, late, doubled or aborted.\n",
          stderr);
    exit(2);
}

/* Returns the number of kills. */
static uint64_t read_options(struct soak *soak, int argc, char **argv)
{
    enum {
        KILLS,
        SEED,
        PATIENCE,
        PLANT,
        RELEASE,
        CALLS,
        PYTHON
    };
    static const struct option options[] = {
        {"kills", required_argument, NULL, KILLS},       {"seed", required_argument, NULL, SEED},
        {"patience", required_argument, NULL, PATIENCE}, {"plant", required_argument, NULL, PLANT},
        {"release", required_argument, NULL, RELEASE},   {"calls", no_argument, NULL, CALLS},
        {"python", required_argument, NULL, PYTHON},     {NULL, 0, NULL, 0},
    };
    uint64_t numbers[] = {[KILLS] = 10000, [SEED] = 1, [PATIENCE] = 30};

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) >= 0;) {
        if (option == PLANT)
            soak->fault = optarg;
        else if (option == RELEASE && released_roles)
            soak->release = optarg;
        else if (option == CALLS)
            soak->book = book_new();
        else if (option == PYTHON)
            python_relay = optarg;
        else if (option >= PLANT || !units_parse_count(optarg, &numbers[option]))
            misuse();
    }
    if (optind < argc || numbers[PATIENCE] > INT32_MAX || (soak->fault && !fault_is_known(soak)) ||
        (soak->book ? soak->release : python_relay))
        misuse();
    soak->roles = soak->book ? call_roles : roles;
    soak->role_count = soak->book ? CALL_ROLES - (python_relay ? 0 : PYTHON_ROLES) : ROLES;
    soak->dice = numbers[SEED];
    soak->patience_ns = (int64_t)numbers[PATIENCE] * 1000000000;
    return numbers[KILLS];
}

static bool has_faults(const struct ledger *ledger)
{
    for (int kind = 0; kind < FAULT_COUNTS; kind++)
        if (ledger->counts[kind])
            return true;
    return false;
}

static void print_line(const char *name, uint64_t value)
{
    printf("%12" PRIu64 "  %s\n", value, name);
}

static void print_counts(const struct soak *soak, int first, int end)
{
    for (int kind = first; kind < end; kind++) {
        bool is_for_calls = kind >= COUNT_CALLS || (kind >= COUNT_WRONG && kind <= COUNT_ABORTED);
        bool is_for_plain =
            kind == COUNT_REORDERED || kind == COUNT_MESSAGES || kind == COUNT_DIED_IN_POP;

        if (soak->book ? !is_for_plain : !is_for_calls)
            print_line(count_names[kind], soak->ledger->counts[kind]);
    }
}

static void print_report(const struct soak *soak, int64_t took_ns)
{
    print_line("seconds", took_ns / 1000000000);
    print_line("kills", soak->kills);
    print_line("stops", soak->stops);
    print_line("daemon restarts", soak->restarts);
    if (soak->book)
        print_line("purges", soak->purges);
    if (soak->release) {
        print_line("workers of the release", soak->released_workers);
        print_line("daemons of the release", soak->released_daemons);
    }
    print_line("ms at most from a kill to its recovery", soak->longest_recovery_ns / 1000000 + 1);
    print_counts(soak, FAULT_COUNTS, COUNTS);
    puts("Faults:");
    print_counts(soak, 0, FAULT_COUNTS);
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], JOB_OPTION))
        return job_main(argv[2]);

    const char *build = getenv("EMBERQ_BUILD");
    struct soak soak = {.ledger = shared_new(sizeof *soak.ledger),
                        .build = build ? build : "build"};
    uint64_t kills = read_options(&soak, argc, argv);
    int64_t start = monotonic_ns();

    if (test_daemon_setup(NULL) < 0) {
        fputs("soak: cannot start emberqd; set EMBERQ_BUILD to the build's folder\n", stderr);
        return EXIT_FAILURE;
    }
    do {
        uint64_t next = soak.kills + KILLS_PER_ROUND;

        round_run(&soak, next < kills ? next : kills);
    } while (soak.kills < kills && !has_faults(soak.ledger));
    if (test_daemon_teardown(NULL) < 0)
        ledger_fault(soak.ledger, COUNT_FAILED, "the daemon did not end in good order");
    print_report(&soak, monotonic_ns() - start);
    return has_faults(soak.ledger);
}
