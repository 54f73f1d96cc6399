/* Faults to plant before the workers start. Each must show in the report under its own name. */
#include "soak/round.h"

#define SIZE 32

/* More than there are readers, so that one of them gets two. */
#define MANY 200

static void push_as(struct ledger *ledger, emberq *queue, enum push_outcome outcome, int times,
                    char damage)
{
    char message[SIZE];
    uint32_t number = ledger_compose(ledger, message, SIZE, ledger_new_stream(ledger));

    message[SIZE - 1] = (char)(message[SIZE - 1] ^ damage);
    ledger_note_push(ledger, number, outcome);
    while (times--)
        emberq_push(queue, message, SIZE, 0);
}

static void plant_lost(struct ledger *ledger, emberq *queue)
{
    push_as(ledger, queue, PUSH_DONE, 0, 0);
}

static void plant_torn(struct ledger *ledger, emberq *queue)
{
    push_as(ledger, queue, PUSH_UNKNOWN, 1, 1);
}

/* It takes the first copy itself. Workers with one each could seem to miscount after a nack. */
static void plant_duplicated(struct ledger *ledger, emberq *queue)
{
    static uint32_t newest[LEDGER_STREAMS];
    struct reader reader = {ledger, ledger_new_life(ledger), newest, false};
    char message[SIZE];

    push_as(ledger, queue, PUSH_DONE, 2, 0);
    if (emberq_pop(queue, message, SIZE, NULL, 0) == 0)
        reader_receive(&reader, message, SIZE, 0);
}

static void plant_invented(struct ledger *ledger, emberq *queue)
{
    push_as(ledger, queue, PUSH_REFUSED, 1, 0);
}

static void plant_reordered(struct ledger *ledger, emberq *queue)
{
    char messages[MANY][SIZE];
    uint32_t stream = ledger_new_stream(ledger);

    for (int i = MANY; i--;)
        ledger_compose(ledger, messages[i], SIZE, stream);
    emberq_push_records(queue, messages, SIZE, MANY, 0);
}

static void plant_wedged(struct ledger *ledger, emberq *queue)
{
    void *place;

    (void)ledger;
    emberq_reserve(queue, &place, SIZE, 0);
}

static void plant_leaked(struct ledger *ledger, emberq *queue)
{
    static emberq *never_closed;

    (void)ledger, (void)queue;
    emberq_open(&never_closed, QUEUE_NAME, NULL);
}

static void (*const planters[FAULT_COUNTS])(struct ledger *ledger, emberq *queue) = {
    [COUNT_LOST] = plant_lost,           [COUNT_TORN] = plant_torn,
    [COUNT_REORDERED] = plant_reordered, [COUNT_DUPLICATED] = plant_duplicated,
    [COUNT_INVENTED] = plant_invented,   [COUNT_WEDGED] = plant_wedged,
    [COUNT_LEAKED] = plant_leaked,
};

static int fault_find(const struct soak *soak)
{
    for (int kind = 0; kind < FAULT_COUNTS; kind++)
        if ((soak->book ? call_planters[kind] != NULL : planters[kind] != NULL) &&
            !strcmp(soak->fault, count_names[kind]))
            return kind;
    return -1;
}

bool fault_is_known(const struct soak *soak)
{
    return fault_find(soak) >= 0;
}

void fault_plant(const struct soak *soak, emberq *queue)
{
    int kind = fault_find(soak);

    if (kind >= 0 && soak->book)
        call_planters[kind](&(struct worker){.ledger = soak->ledger,
                                             .book = soak->book,
                                             .life = ledger_new_life(soak->ledger)},
                            queue);
    else if (kind >= 0)
        planters[kind](soak->ledger, queue);
}
