/*
 * The soak's account of every message, in memory that all of its processes share. A process can die
 * between a call and its entry here, so it notes what it is about to do as well as what it has
 * done. That is enough to tell each fault from what a death may rightly cause.
 */
#pragma once

#include <emberq/emberq.h>

#include "soak/message.h"

#define LEDGER_MESSAGES (1U << 23)
#define LEDGER_LIVES (1U << 16)
#define LEDGER_STREAMS (1U << 16)

enum count {
    /* Faults */
    COUNT_LOST,
    COUNT_TORN,
    COUNT_REORDERED,
    COUNT_DUPLICATED, /* other than COUNT_REDELIVERED */
    COUNT_MISCOUNTED, /* it came back, and its delivery count had not risen */
    COUNT_INVENTED,   /* its push had failed or been aborted */
    COUNT_WRONG,      /* another call's reply, or one that no server gave */
    COUNT_LATE,       /* the reply to an earlier call of the same caller */
    COUNT_DOUBLED,    /* a second answer, or one that was written over */
    COUNT_ABORTED,    /* no reply, though no server or purge chose that */
    COUNT_WEDGED,
    COUNT_LEAKED,
    COUNT_FAILED, /* a call that had no reason to */
    FAULT_COUNTS,

    COUNT_MESSAGES = FAULT_COUNTS,
    COUNT_REDELIVERED, /* seen again, after a killed consumer had held it */
    COUNT_DIED_IN_POP, /* acknowledged by a copying pop whose caller was killed */
    COUNT_CALLS,
    COUNT_REPLIES,
    COUNT_TOO_LARGE,
    COUNT_REFUSED,
    COUNT_GIVEN_UP,
    COUNT_CALLER_DIED,
    COUNT_ANSWERED_AGAIN, /* more than one server set out to reply */
    COUNTS,
};

extern const char *const count_names[COUNTS];

enum push_outcome {
    PUSH_UNKNOWN,
    PUSH_DONE,
    PUSH_REFUSED,
};

enum phase {
    PHASE_UNSEEN,
    PHASE_HELD,
    PHASE_NACKED,
    PHASE_UNREAD,
    PHASE_ACKING, /* a kernel's stays here: its ack counts only once the feeder has seen it */
    PHASE_ACKED,
};

struct sighting {
    _Alignas(8) uint16_t life; /* of the consumer */
    uint16_t phase;
    uint32_t deliveries; /* 0 from a copying pop, which does not tell */
};

struct account {
    struct sighting last;
    uint8_t push;
    bool was_in_killed_pop;
};

struct ledger {
    uint64_t counts[COUNTS];
    uint32_t numbers; /* how many of each have been given out since the last audit */
    uint32_t streams;
    uint32_t lives;
    uint32_t disturbed; /* no consumer has died holding a message with a higher number */
    bool is_quiet;      /* about faults, which are still counted */
    int64_t killed_at[LEDGER_LIVES]; /* set before the signal is sent */
    struct account accounts[LEDGER_MESSAGES];
};

/* One thread of one consumer. */
struct reader {
    struct ledger *ledger;
    uint16_t life;
    uint32_t *newest; /* LEDGER_STREAMS zeroes at first, or NULL if any order will do */
    bool is_kernel;
};

/* Zeroed memory that children share. Exits if there is none. */
void *shared_new(size_t size);

/* Counts a fault, and describes the first few of its kind on stderr. */
void ledger_fault(struct ledger *ledger, enum count kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether it is time for an audit. There is still room for all that is under way. */
bool ledger_is_full(const struct ledger *ledger);

uint16_t ledger_new_life(struct ledger *ledger);
uint32_t ledger_new_stream(struct ledger *ledger);
void ledger_note_kill(struct ledger *ledger, uint16_t life);

/* Writes the next message and returns its number, which is never 0. */
uint32_t ledger_compose(struct ledger *ledger, char *message, uint32_t size, uint32_t stream);
void ledger_note_push(struct ledger *ledger, uint32_t number, enum push_outcome outcome);

/* Checks a delivery and enters it as held. Returns its number, or 0 for a torn one. */
uint32_t reader_receive(struct reader *reader, const void *data, size_t size, uint32_t deliveries);

/* Before a held message is settled: checks that it is still what it was. */
void reader_will_settle(struct reader *reader, uint32_t number, const void *data, size_t size,
                        int verdict);
void reader_did_ack(struct reader *reader, uint32_t number);

/* A pop copies before it acknowledges, so a killed caller's buffer shows what it may have taken. */
void ledger_note_killed_pop(struct ledger *ledger, const char *buffer, size_t capacity);

/* The counts carry on. */
void ledger_turn_page(struct ledger *ledger);

/* Once the stream has ended: finds what is lost, and turns the page. */
void ledger_audit(struct ledger *ledger);
