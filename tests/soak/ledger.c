#include "soak/ledger.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "common/clock.h"
#include "core/sync.h"

#define FAULTS_DESCRIBED 5

const char *const count_names[COUNTS] = {
    [COUNT_LOST] = "lost",
    [COUNT_TORN] = "torn",
    [COUNT_REORDERED] = "reordered",
    [COUNT_DUPLICATED] = "duplicated",
    [COUNT_MISCOUNTED] = "miscounted",
    [COUNT_INVENTED] = "invented",
    [COUNT_WRONG] = "wrong",
    [COUNT_LATE] = "late",
    [COUNT_DOUBLED] = "doubled",
    [COUNT_ABORTED] = "aborted",
    [COUNT_WEDGED] = "wedged",
    [COUNT_LEAKED] = "leaked",
    [COUNT_FAILED] = "failed",
    [COUNT_MESSAGES] = "messages",
    [COUNT_REDELIVERED] = "duplicates of what a killed consumer held",
    [COUNT_DIED_IN_POP] = "taken along by a killed copying pop",
    [COUNT_CALLS] = "calls",
    [COUNT_REPLIES] = "replies",
    [COUNT_TOO_LARGE] = "replies too large",
    [COUNT_REFUSED] = "refused by a server or a purge",
    [COUNT_GIVEN_UP] = "given up",
    [COUNT_CALLER_DIED] = "cut short by the caller's death",
    [COUNT_ANSWERED_AGAIN] = "replied to by more than one server",
};

static const char *const phase_names[] = {"unseen", "held", "nacked", "unread", "acking", "acked"};

void *shared_new(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED) {
        perror("soak: cannot map shared memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

void ledger_fault(struct ledger *ledger, enum count kind, const char *format, ...)
{
    char text[1024];
    char role[16] = "";
    va_list arguments;

    if (fetch_add(&ledger->counts[kind], 1) >= FAULTS_DESCRIBED || ledger->is_quiet)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    prctl(PR_GET_NAME, role);
    fprintf(stderr, "soak: %s: %s (says the %s)\n", count_names[kind], text, role);
}

bool ledger_is_full(const struct ledger *ledger)
{
    return load_relaxed(&ledger->numbers) > LEDGER_MESSAGES / 2 ||
           load_relaxed(&ledger->streams) > LEDGER_STREAMS / 2 ||
           load_relaxed(&ledger->lives) > LEDGER_LIVES / 2;
}

uint16_t ledger_new_life(struct ledger *ledger)
{
    return fetch_add(&ledger->lives, 1);
}

uint32_t ledger_new_stream(struct ledger *ledger)
{
    return fetch_add(&ledger->streams, 1);
}

void ledger_note_kill(struct ledger *ledger, uint16_t life)
{
    compare_swap(&ledger->killed_at[life], &(int64_t){0}, monotonic_ns());
}

uint32_t ledger_compose(struct ledger *ledger, char *message, uint32_t size, uint32_t stream)
{
    uint32_t number = fetch_add(&ledger->numbers, 1) + 1;

    message_write(message, (struct label){.number = number, .stream = stream, .size = size});
    return number;
}

void ledger_note_push(struct ledger *ledger, uint32_t number, enum push_outcome outcome)
{
    store_relaxed(&ledger->accounts[number].push, outcome);
}

static struct sighting reader_enter(struct reader *reader, uint32_t number, enum phase phase,
                                    uint32_t deliveries)
{
    struct sighting now = {reader->life, phase, deliveries};
    struct sighting before;

    __atomic_exchange(&reader->ledger->accounts[number].last, &now, &before, __ATOMIC_SEQ_CST);
    return before;
}

/* Moves on this reader's own entry. If another has replaced it, that one reported the fault. */
static void reader_advance(struct reader *reader, uint32_t number, enum phase phase)
{
    struct sighting *last = &reader->ledger->accounts[number].last;
    struct sighting seen;

    __atomic_load(last, &seen, __ATOMIC_SEQ_CST);

    struct sighting next = {seen.life, phase, seen.deliveries};

    if (seen.life == reader->life)
        __atomic_compare_exchange(last, &seen, &next, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static void check_order(struct reader *reader, struct label label)
{
    if (!reader->newest)
        return;

    uint32_t *newest = &reader->newest[label.stream];

    if (label.number < *newest)
        ledger_fault(reader->ledger, COUNT_REORDERED, "message %u came after %u", label.number,
                     *newest);
    else
        *newest = label.number;
}

static void check_return(struct ledger *ledger, uint32_t number, struct sighting before,
                         uint32_t deliveries)
{
    bool handed_back = before.phase == PHASE_NACKED || before.phase == PHASE_UNREAD;
    bool killed = load_seq_cst(&ledger->killed_at[before.life]);

    if (!handed_back && (before.phase == PHASE_ACKED || !killed)) {
        ledger_fault(ledger, COUNT_DUPLICATED, "message %u was %s by a %s consumer", number,
                     phase_names[before.phase], killed ? "killed" : "live");
        return;
    }
    if (!handed_back)
        fetch_add(&ledger->counts[COUNT_REDELIVERED], 1);
    if (deliveries && deliveries < before.deliveries + (before.phase != PHASE_UNREAD))
        ledger_fault(ledger, COUNT_MISCOUNTED, "message %u was %s at delivery %u, and is at %u",
                     number, phase_names[before.phase], before.deliveries, deliveries);
}

uint32_t reader_receive(struct reader *reader, const void *data, size_t size, uint32_t deliveries)
{
    struct ledger *ledger = reader->ledger;
    struct label label;

    if (!message_read(data, size, &label) || label.number > load_relaxed(&ledger->numbers) ||
        label.stream >= LEDGER_STREAMS) {
        ledger_fault(ledger, COUNT_TORN, "a message of %zu bytes, at delivery %u", size,
                     deliveries);
        return 0;
    }

    enum phase copied = reader->is_kernel ? PHASE_ACKING : PHASE_ACKED;
    struct sighting before =
        reader_enter(reader, label.number, deliveries ? PHASE_HELD : copied, deliveries);

    /* One that came back from a consumer who had no time to enter it is out of order by right. */
    if (before.phase != PHASE_UNSEEN)
        check_return(ledger, label.number, before, deliveries);
    else if (deliveries ? deliveries == 1 : label.number > load_seq_cst(&ledger->disturbed))
        check_order(reader, label);
    return label.number;
}

void reader_will_settle(struct reader *reader, uint32_t number, const void *data, size_t size,
                        int verdict)
{
    static const enum phase phases[] = {
        [EMBERQ_ACK] = PHASE_ACKING,
        [EMBERQ_NACK] = PHASE_NACKED,
        [EMBERQ_UNREAD] = PHASE_UNREAD,
    };
    struct label label;

    if (!number)
        return;
    if (!message_read(data, size, &label) || label.number != number)
        ledger_fault(reader->ledger, COUNT_TORN, "message %u changed while it was held", number);
    reader_advance(reader, number, phases[verdict]);
}

void reader_did_ack(struct reader *reader, uint32_t number)
{
    reader_advance(reader, number, PHASE_ACKED);
}

void ledger_note_killed_pop(struct ledger *ledger, const char *buffer, size_t capacity)
{
    struct label label;

    for (size_t at = 0; message_find(buffer + at, capacity - at, &label); at += label.size)
        ledger->accounts[label.number % LEDGER_MESSAGES].was_in_killed_pop = true;
}

static void audit_message(struct ledger *ledger, uint32_t number)
{
    const struct account *account = &ledger->accounts[number];
    enum phase phase = account->last.phase;

    if (phase != PHASE_UNSEEN && account->push == PUSH_REFUSED)
        ledger_fault(ledger, COUNT_INVENTED, "message %u", number);
    else if (phase == PHASE_ACKING || phase == PHASE_ACKED)
        ledger->counts[COUNT_MESSAGES]++;
    else if (account->was_in_killed_pop)
        ledger->counts[COUNT_DIED_IN_POP]++;
    else if (phase != PHASE_UNSEEN || account->push == PUSH_DONE)
        ledger_fault(ledger, COUNT_LOST, "message %u, last %s", number, phase_names[phase]);
}

void ledger_turn_page(struct ledger *ledger)
{
    memset(ledger->accounts, 0, (ledger->numbers + 1) * sizeof *ledger->accounts);
    memset(ledger->killed_at, 0, sizeof ledger->killed_at);
    ledger->numbers = ledger->streams = ledger->lives = ledger->disturbed = 0;
}

void ledger_audit(struct ledger *ledger)
{
    for (uint32_t number = 1; number <= ledger->numbers; number++)
        audit_message(ledger, number);
    ledger_turn_page(ledger);
}
