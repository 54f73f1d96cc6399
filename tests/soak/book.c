#include "soak/book.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/sync.h"

#define HANDLINGS 32 /* of one request; further ones share their names */

enum call_state {
    CALL_UNMADE,
    CALL_OPEN,
    CALL_ENDED,
    CALL_ABORTED, /* with no purge to explain it; a dead letter may yet */
};

struct call_account {
    uint32_t offers; /* how many replies servers have set out to give */
    uint32_t stream;
    uint16_t life; /* of the caller */
    uint8_t state;
    bool is_refused;
};

struct book {
    char path[64];
    int work_log;
    uint32_t unkept; /* dead letters, in an audit */
    uint32_t purged; /* no call with a higher number has met a purge */
    uint32_t over;   /* none up to this number is open */
    struct call_account calls[LEDGER_MESSAGES];
};

static struct book *book_map(int fd)
{
    void *book = fd < 0 || ftruncate(fd, sizeof(struct book))
                     ? MAP_FAILED
                     : mmap(NULL, sizeof(struct book), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (book == MAP_FAILED) {
        perror("soak: cannot map the account of calls");
        exit(EXIT_FAILURE);
    }
    return book;
}

struct book *book_new(void)
{
    int fd = memfd_create("calls", MFD_CLOEXEC);
    struct book *book = book_map(fd);

    snprintf(book->path, sizeof book->path, "/proc/%d/fd/%d", getpid(), fd);
    book->work_log = memfd_create("work", MFD_CLOEXEC);
    fcntl(book->work_log, F_SETFL, O_APPEND);
    return book;
}

struct book *book_open(const char *path)
{
    return book_map(open(path, O_RDWR | O_CLOEXEC));
}

const char *book_path(const struct book *book)
{
    return book->path;
}

void book_begin(const struct worker *caller, struct asking *asking, uint32_t stream, uint32_t size)
{
    asking->number = ledger_compose(caller->ledger, asking->request, size, stream);
    asking->size = size;
    asking->capacity = REPLY_ROOM;

    struct call_account *call = &caller->book->calls[asking->number];

    call->stream = stream;
    call->life = caller->life;
    store_release(&call->state, CALL_OPEN);
}

uint32_t reply_size(uint32_t number, uint32_t request_size)
{
    static const uint32_t limits[] = {0, 16, 48, 48, 48, 64, 300, REPLY_ROOM};
    uint64_t dice = number;
    uint32_t way = dice_below(&dice, 32);

    if (request_size == VALUE_SIZE)
        return way == 0   ? REPLY_MAX
               : way == 1 ? LARGE_VALUE_SIZE
               : way < 8  ? SMALL_VALUE_SIZE
                          : VALUE_SIZE;
    if (way == 0)
        return REPLY_ROOM + 1 + dice_below(&dice, REPLY_MAX - REPLY_ROOM);
    return dice_below(&dice, limits[way % 8] + 1);
}

static void reply_write(char *reply, uint32_t number, uint32_t handling, uint32_t size)
{
    struct label label = {.number = number, .stream = handling % HANDLINGS};

    label.size = size < sizeof label ? sizeof label : size;
    message_write(reply, label);
}

uint32_t book_offer(struct book *book, uint32_t number, uint32_t request_size, char *reply)
{
    uint32_t size = reply_size(number, request_size);

    reply_write(reply, number, fetch_add(&book->calls[number].offers, 1), size);
    return size;
}

void book_refuse(struct book *book, uint32_t number)
{
    store_seq_cst(&book->calls[number].is_refused, true);
}

static bool was_offered(uint32_t number, uint32_t offers, const void *reply, uint32_t size)
{
    char start[sizeof(struct label)];
    struct label label;

    if (size >= sizeof label)
        return message_read(reply, size, &label) && label.number == number && label.stream < offers;
    for (uint32_t handling = 0; handling < offers; handling++) {
        reply_write(start, number, handling, size);
        if (!memcmp(start, reply, size))
            return true;
    }
    return false;
}

static void check_reply(const struct worker *caller, const struct asking *asking, const void *reply,
                        size_t size)
{
    const struct call_account *calls = caller->book->calls;
    struct ledger *ledger = caller->ledger;
    uint32_t number = asking->number;
    uint32_t due = reply_size(number, asking->size);
    struct label label;

    if (size == due && size <= asking->capacity &&
        was_offered(number, load_seq_cst(&calls[number].offers), reply, size))
        fetch_add(&ledger->counts[COUNT_REPLIES], 1);
    else if (size > asking->capacity || !message_read(reply, size, &label))
        ledger_fault(ledger, COUNT_TORN, "call %u got %zu bytes, and %u were due", number, size,
                     due);
    else if (label.number < number && calls[label.number].stream == calls[number].stream)
        ledger_fault(ledger, COUNT_LATE, "call %u got the reply to %u", number, label.number);
    else
        ledger_fault(ledger, COUNT_WRONG, "call %u got what handling %u gave to %u", number,
                     label.stream, label.number);
}

static void check_too_large(const struct worker *caller, const struct asking *asking, size_t size)
{
    uint32_t due = reply_size(asking->number, asking->size);

    if (size == due && size > asking->capacity &&
        load_seq_cst(&caller->book->calls[asking->number].offers))
        fetch_add(&caller->ledger->counts[COUNT_TOO_LARGE], 1);
    else
        ledger_fault(caller->ledger, COUNT_WRONG,
                     "call %u was told of %zu bytes; %u were due, and it had room for %zu",
                     asking->number, size, due, asking->capacity);
}

int book_end(const struct worker *caller, const struct asking *asking, int result,
             const void *reply, size_t size)
{
    bool is_answer = result == 0 || result == -EMSGSIZE || result == -ECONNABORTED;
    bool needs_excuse =
        result == -ECONNABORTED && asking->number > load_seq_cst(&caller->book->purged);

    if (result == 0)
        check_reply(caller, asking, reply, size);
    else if (result == -EMSGSIZE)
        check_too_large(caller, asking, size);
    else
        fetch_add(&caller->ledger->counts[is_answer ? COUNT_REFUSED : COUNT_GIVEN_UP], 1);
    store_release(&caller->book->calls[asking->number].state,
                  needs_excuse ? CALL_ABORTED : CALL_ENDED);
    return is_answer ? 0 : result;
}

void book_purge(struct book *book, struct ledger *ledger)
{
    store_seq_cst(&book->purged, UINT32_MAX);
    if (emberq_purge(QUEUE_NAME, NULL, NULL))
        ledger_fault(ledger, COUNT_FAILED, "%s", emberq_error());
    store_seq_cst(&book->purged, load_seq_cst(&ledger->numbers));
}

void book_read_dead_letters(struct book *book, emberq *dead_letters)
{
    char request[MESSAGE_MAX];
    struct label label;
    size_t size;

    while (emberq_pop(dead_letters, request, sizeof request, &size, 0) == 0)
        if (message_read(request, size, &label))
            book_refuse(book, label.number);
}

int book_work_log(const struct book *book)
{
    return book->work_log;
}

static uint32_t take_unkept(const struct book *book)
{
    FILE *log = fdopen(dup(book->work_log), "r");
    uint32_t count = 0;
    char line[1024];

    if (!log || fseek(log, 0, SEEK_SET))
        abort();
    while (fgets(line, sizeof line, log))
        count += strstr(line, "the request is not kept") != NULL;
    if (fclose(log) || ftruncate(book->work_log, 0))
        abort();
    return count;
}

static bool is_open(const struct call_account *call, const struct ledger *ledger)
{
    return load_acquire(&call->state) == CALL_OPEN && !load_seq_cst(&ledger->killed_at[call->life]);
}

/* One that is unmade may be about to open, so `over` stays short of it. */
uint32_t book_first_open(struct book *book, const struct ledger *ledger)
{
    for (uint32_t number = book->over + 1; number <= load_seq_cst(&ledger->numbers); number++) {
        bool is_made = load_acquire(&book->calls[number].state) != CALL_UNMADE;

        if (is_open(&book->calls[number], ledger))
            return number;
        book->over += is_made && book->over == number - 1;
    }
    return UINT32_MAX;
}

static void report_lost(const struct book *book, struct ledger *ledger, uint32_t number)
{
    ledger_fault(ledger, COUNT_LOST, "call %u got no answer, of %u that were offered", number,
                 book->calls[number].offers);
}

/* Calls that go on beside the standstill are too young to count. */
bool book_report_lost(struct book *book, struct ledger *ledger)
{
    uint32_t number = book_first_open(book, ledger);

    if (number == UINT32_MAX || ledger->accounts[number].last.phase < PHASE_ACKING)
        return false;
    usleep(100000);
    if (!is_open(&book->calls[number], ledger))
        return false;
    report_lost(book, ledger, number);
    return true;
}

static void audit_call(struct book *book, struct ledger *ledger, uint32_t number)
{
    const struct call_account *call = &book->calls[number];
    const struct account *request = &ledger->accounts[number];

    ledger->counts[COUNT_CALLS] += call->state != CALL_UNMADE;
    ledger->counts[COUNT_ANSWERED_AGAIN] += call->offers > 1;
    if (is_open(call, ledger))
        report_lost(book, ledger, number);
    else if (call->state == CALL_OPEN)
        ledger->counts[COUNT_CALLER_DIED]++;
    else if (call->state == CALL_ABORTED && !call->is_refused && book->unkept)
        book->unkept--;
    else if (call->state == CALL_ABORTED && !call->is_refused)
        ledger_fault(ledger, COUNT_ABORTED, "call %u, which no server or purge refused", number);
    else if (request->push == PUSH_REFUSED && (request->last.phase != PHASE_UNSEEN || call->offers))
        ledger_fault(ledger, COUNT_INVENTED, "request %u", number);
}

void book_audit(struct book *book, struct ledger *ledger)
{
    book->unkept = take_unkept(book);
    for (uint32_t number = 1; number <= ledger->numbers; number++)
        audit_call(book, ledger, number);
    memset(book->calls, 0, (ledger->numbers + 1) * sizeof *book->calls);
    book->purged = book->over = 0;
    ledger_turn_page(ledger);
}
