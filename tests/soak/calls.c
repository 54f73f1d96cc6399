/* The callers in C, and what makes a server of a consumer. */
#include "soak/calls.h"

#include <errno.h>
#include <unistd.h>

#include "core/sync.h"
#include "soak/inbox.h"

#define LINGER_MS 20

struct asker {
    struct worker *worker;
    emberq *queue;
    struct asking asking;
    size_t size;
    char reply[REPLY_MAX];
};

int server_answer(struct worker *worker, emberq *queue, const emberq_message *requests,
                  const uint32_t *numbers, uint32_t count)
{
    static char reply[REPLY_MAX];
    int result = 0;

    if (dice_refuses(&worker->dice)) {
        for (uint32_t i = 0; i < count; i++)
            book_refuse(worker->book, numbers[i]);
        return emberq_settle(queue, requests, count, EMBERQ_ACK);
    }
    for (uint32_t i = count; !result && i--;)
        result = emberq_reply(queue, &requests[i], reply,
                              book_offer(worker->book, numbers[i], requests[i].size, reply));
    return result;
}

/* If its server is being killed, another may yet reply, and that must change nothing. */
static void linger(const struct ledger *ledger, uint32_t number)
{
    const struct sighting *last = &ledger->accounts[number].last;

    if (load_acquire(&last->phase) != PHASE_ACKING ||
        !load_seq_cst(&ledger->killed_at[load_relaxed(&last->life)]))
        return;
    for (int ms = 0; ms < LINGER_MS && load_acquire(&last->phase) != PHASE_ACKED; ms++)
        usleep(1000);
}

void caller_check_once(const struct worker *caller, emberq *queue, uint32_t number,
                       const char *reply, size_t size)
{
    linger(caller->ledger, number);
    if (memcmp(inbox_of(queue, size), reply, size) != 0)
        ledger_fault(caller->ledger, COUNT_DOUBLED, "the reply to call %u was written over",
                     number);
    else if (emberq_resume_call(queue, NULL, 0, NULL, 0) != -ENOMSG)
        ledger_fault(caller->ledger, COUNT_DOUBLED, "call %u has a second answer", number);
}

static bool is_unanswered(int result)
{
    return result == -EAGAIN || result == -ETIMEDOUT;
}

static int64_t short_timeout(struct asker *asker)
{
    uint64_t *dice = &asker->worker->dice;

    return dice_below(dice, 16) ? 1 + dice_below(dice, 1000U << dice_below(dice, 14)) : 0;
}

static int ask(struct asker *asker, int64_t timeout_ns)
{
    const struct asking *asking = &asker->asking;

    return emberq_call(asker->queue, asking->request, asking->size, asker->reply, asking->capacity,
                       &asker->size, timeout_ns);
}

static int call_patiently(struct asker *asker)
{
    return ask(asker, EMBERQ_FOREVER);
}

static int call_and_give_up(struct asker *asker)
{
    return ask(asker, short_timeout(asker));
}

/* Once a server's acknowledgement has returned, the answer has to be there. */
static int call_and_resume(struct asker *asker)
{
    struct ledger *ledger = asker->worker->ledger;
    uint32_t number = asker->asking.number;
    int result = ask(asker, short_timeout(asker));

    /* A call that follows one which was given up is owed its answer like any other. */
    if (dice_below(&asker->worker->dice, 8) == 0)
        return result;
    for (bool is_due = false; is_unanswered(result);) {
        if (is_due) {
            ledger_fault(ledger, COUNT_LOST, "call %u was served, and has no answer", number);
            break;
        }
        is_due = load_acquire(&ledger->accounts[number].last.phase) == PHASE_ACKED;
        result = emberq_resume_call(asker->queue, asker->reply, asker->asking.capacity,
                                    &asker->size, short_timeout(asker));
    }
    if (result != -ENOMSG)
        return result;
    ledger_note_push(ledger, number, PUSH_REFUSED);
    return -EAGAIN;
}

/* Now and then with more room, which takes a new inbox. */
static int call_once(struct asker *asker, uint32_t stream, int (*call)(struct asker *asker))
{
    struct worker *worker = asker->worker;

    book_begin(worker, &asker->asking, stream, dice_size(&worker->dice));
    if (dice_below(&worker->dice, 256) == 0)
        asker->asking.capacity = REPLY_MAX;

    int result = call(asker);
    int error = book_end(worker, &asker->asking, result, asker->reply, asker->size);

    if (result == 0)
        caller_check_once(worker, asker->queue, asker->asking.number, asker->reply, asker->size);
    return call != call_patiently && is_unanswered(error) ? 0 : error;
}

static int keep_calling(struct worker *worker, int (*call)(struct asker *asker))
{
    struct asker asker = {.worker = worker};
    uint32_t stream = ledger_new_stream(worker->ledger);
    int result = emberq_open(&asker.queue, QUEUE_NAME, NULL);

    while (!result && !(result = call_once(&asker, stream, call)) && worker_may_produce(worker))
        worker_advance(worker, &worker->dice);
    emberq_close(asker.queue);
    return worker_status(worker, result);
}

static int play_patient_caller(struct worker *worker)
{
    return keep_calling(worker, call_patiently);
}

static int play_hasty_caller(struct worker *worker)
{
    return keep_calling(worker, call_and_give_up);
}

static int play_resuming_caller(struct worker *worker)
{
    return keep_calling(worker, call_and_resume);
}

const struct role call_roles[CALL_ROLES] = {
    {"patient caller", play_patient_caller, true},
    {"hasty caller", play_hasty_caller, false},
    {"resuming caller", play_resuming_caller, true},
    {"calling kernel", play_kernel_caller, true},
    {"server", play_acquirer, false},
    {"juggling server", play_juggler, false},
    {"keeping server", play_keeper, false},
    {"serving kernel", play_kernel_server, false},
    {"C++ caller", play_cpp_caller, true},
    {"C++ server", play_cpp_server, false},
    {"emberq call", play_call_command, true},
    {"emberq work", play_work_command, false},
    {"Python caller", play_python_caller, true},
    {"Python server", play_python_server, false},
};
