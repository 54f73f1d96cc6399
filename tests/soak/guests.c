/*
 * The callers and servers that are other programs: the command, and a relay each in C++ and Python.
 * Such a guest is the child of a worker, which keeps its account, and gets that worker's signals.
 *
 * A relay's stdin and stdout carry frames: a 32-bit code, a 32-bit size, and that many bytes.
 *
 *   relay call QUEUE    reads a capacity and a request, and writes the result and the reply. After
 *                       -EMSGSIZE the bytes are zeros, as many as the reply had.
 *   relay serve QUEUE   writes the delivery count, or an error, and a request. It reads a verdict
 * or RELAY_REPLY with a reply, and writes the result.
 */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/sync.h"
#include "soak/calls.h"

#define RELAY_REPLY (-1)
#define GONE (-ECHILD)

#define TEXT(number) #number
#define TEXT_OF(name) TEXT(name)

#define CPP_RELAY "\"${EMBERQ_BUILD:-build}/tests/soak/relay\""
#define COMMAND "\"${EMBERQ_BUILD:-build}/bin/emberq\""

const char *python_relay;

struct guest {
    struct worker *worker;
    pid_t pid;
    int socket;
    int log; /* its stderr, from `log_start` on */
    off_t log_start;
    uint32_t size;
    char bytes[REPLY_MAX];
    char complaint[512];
};

static _Noreturn void guest_exec(const struct guest *guest, pid_t parent, int socket,
                                 const char *line)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("LSAN_OPTIONS", "detect_leaks=0", 1); /* a stop can make that check spin */
    store_seq_cst(&guest->worker->desk->guest, getpid());
    if (getppid() == parent && dup2(socket, STDIN_FILENO) >= 0 &&
        dup2(socket, STDOUT_FILENO) >= 0 && dup2(guest->log, STDERR_FILENO) >= 0)
        execl("/bin/sh", "sh", "-c", line, (char *)NULL);
    _exit(127);
}

/* `log` is -1 for one of its own. */
static struct guest *guest_start(struct worker *worker, int log, const char *program,
                                 const char *arguments)
{
    static struct guest guest;
    char line[3 * PATH_MAX];
    pid_t parent = getpid();
    int ends[2];

    snprintf(line, sizeof line, "exec %s %s", program, arguments);
    guest.worker = worker;
    guest.log = log < 0 ? memfd_create("stderr", MFD_CLOEXEC) : log;
    guest.log_start = lseek(guest.log, 0, SEEK_END);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (guest.pid = fork()) < 0)
        abort();
    if (guest.pid == 0)
        guest_exec(&guest, parent, ends[1], line);
    close(ends[1]);
    guest.socket = ends[0];
    return &guest;
}

/* Returns its wait status, and reads the end of what it has said. */
static int guest_wait(struct guest *guest)
{
    int status = 0;

    shutdown(guest->socket, SHUT_WR);
    waitpid(guest->pid, &status, 0);
    while (load_seq_cst(&guest->worker->ledger->killed_at[guest->worker->life]))
        pause(); /* for its own share of the kill */

    off_t from = lseek(guest->log, 0, SEEK_END) - (off_t)sizeof guest->complaint + 1;

    if (pread(guest->log, guest->complaint, sizeof guest->complaint - 1,
              from > guest->log_start ? from : guest->log_start) < 0)
        abort();
    return status;
}

static int guest_failed(const struct guest *guest, int status)
{
    ledger_fault(guest->worker->ledger, COUNT_FAILED, "wait status %#x after: %s", status,
                 guest->complaint);
    return EXIT_RETIRED;
}

static void send_bytes(const struct guest *guest, const void *bytes, uint32_t size)
{
    send(guest->socket, &size, sizeof size, MSG_NOSIGNAL);
    send(guest->socket, bytes, size, MSG_NOSIGNAL);
}

static void send_frame(const struct guest *guest, int32_t code, const void *bytes, uint32_t size)
{
    send(guest->socket, &code, sizeof code, MSG_NOSIGNAL);
    send_bytes(guest, bytes, size);
}

/* A stop cuts MSG_WAITALL short. */
static bool receive(const struct guest *guest, void *bytes, size_t size)
{
    for (ssize_t got; size; size -= got, bytes = (char *)bytes + got)
        if ((got = read(guest->socket, bytes, size)) <= 0)
            return false;
    return true;
}

static bool receive_bytes(struct guest *guest)
{
    return receive(guest, &guest->size, sizeof guest->size) && guest->size <= REPLY_MAX &&
           receive(guest, guest->bytes, guest->size);
}

static int receive_frame(struct guest *guest)
{
    int32_t code;

    return receive(guest, &code, sizeof code) && receive_bytes(guest) ? code : GONE;
}

static int relay_end(struct guest *guest, int result)
{
    int status = guest_wait(guest);

    return status || result == GONE ? guest_failed(guest, status)
                                    : worker_status(guest->worker, result);
}

/* C++ has types for both, so its requests are values, and it knows what size to expect. */
static int relay_calls(struct worker *worker, const char *relay, bool is_typed)
{
    struct guest *guest = guest_start(worker, -1, relay, "call " QUEUE_NAME);
    uint32_t stream = ledger_new_stream(worker->ledger);
    struct asking asking;
    int result;

    do {
        book_begin(worker, &asking, stream, is_typed ? VALUE_SIZE : dice_size(&worker->dice));
        if (is_typed) {
            uint32_t due = reply_size(asking.number, VALUE_SIZE);

            asking.capacity = due < VALUE_SIZE ? due : VALUE_SIZE;
        }
        send_frame(guest, (int32_t)asking.capacity, asking.request, asking.size);
        result = receive_frame(guest);
        result = book_end(worker, &asking, result, guest->bytes, guest->size);
        if (!result)
            worker_advance(worker, &worker->dice);
    } while (!result && worker_may_produce(worker));
    return relay_end(guest, result);
}

static int relay_serve(struct guest *guest, struct reader *reader, uint32_t deliveries)
{
    struct worker *worker = guest->worker;
    uint32_t number = reader_receive(reader, guest->bytes, guest->size, deliveries);
    int verdict = dice_verdict(&worker->dice) == EMBERQ_ACK ? EMBERQ_ACK : EMBERQ_NACK;

    reader_will_settle(reader, number, guest->bytes, guest->size, verdict);
    if (verdict == EMBERQ_NACK) {
        send_frame(guest, EMBERQ_NACK, NULL, 0);
    } else if (dice_refuses(&worker->dice)) {
        book_refuse(worker->book, number);
        send_frame(guest, EMBERQ_ACK, NULL, 0);
    } else {
        send_frame(guest, RELAY_REPLY, guest->bytes,
                   book_offer(worker->book, number, guest->size, guest->bytes));
    }

    int result = receive_frame(guest);

    if (!result && verdict == EMBERQ_ACK)
        reader_did_ack(reader, number);
    worker_advance(worker, &worker->dice);
    return result;
}

static int relay_serves(struct worker *worker, const char *relay)
{
    struct guest *guest = guest_start(worker, -1, relay, "serve " QUEUE_NAME);
    struct reader reader = reader_new(worker);
    int result;

    while ((result = receive_frame(guest)) > 0 && !(result = relay_serve(guest, &reader, result)))
        continue;
    return relay_end(guest, result);
}

int play_cpp_caller(struct worker *worker)
{
    return relay_calls(worker, CPP_RELAY, true);
}

int play_cpp_server(struct worker *worker)
{
    return relay_serves(worker, CPP_RELAY);
}

int play_python_caller(struct worker *worker)
{
    return relay_calls(worker, python_relay, false);
}

int play_python_server(struct worker *worker)
{
    return relay_serves(worker, python_relay);
}

/* What the command's last words come to in the library's terms. */
static int command_result(struct guest *guest, int status)
{
    static const char too_large[] = "the reply has ";
    const char *size = strstr(guest->complaint, too_large);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;

    if (code != 1)
        return code == 4 ? -EPIPE : GONE;
    if (size) {
        guest->size = strtoul(size + strlen(too_large), NULL, 10);
        return -EMSGSIZE;
    }
    if (strstr(guest->complaint, "with no reply"))
        return -ECONNABORTED;
    return strstr(guest->complaint, "daemon") ? -ECONNREFUSED : GONE;
}

/* It ends at the first call that gets no reply. */
int play_call_command(struct worker *worker)
{
    struct guest *guest =
        guest_start(worker, -1, COMMAND,
                    "call " QUEUE_NAME " --format framed --max-reply " TEXT_OF(REPLY_ROOM));
    uint32_t stream = ledger_new_stream(worker->ledger);
    struct asking asking;

    for (;;) {
        book_begin(worker, &asking, stream, dice_size(&worker->dice));
        send_bytes(guest, asking.request, asking.size);
        if (!receive_bytes(guest))
            break;
        book_end(worker, &asking, 0, guest->bytes, guest->size);
        worker_advance(worker, &worker->dice);
        if (!worker_may_produce(worker))
            return relay_end(guest, 0);
    }

    int status = guest_wait(guest);
    int result = command_result(guest, status);

    result = book_end(worker, &asking, result, NULL, guest->size);
    return result == GONE ? guest_failed(guest, status) : worker_status(worker, result);
}

/* A job can outlive its worker by a moment, so it stays out of the ledger. */
int job_main(const char *path)
{
    static char bytes[REPLY_MAX];
    size_t size = fread(bytes, 1, sizeof bytes, stdin);
    uint64_t dice = getpid();
    struct label label;

    if (dice_below(&dice, 4) == 0)
        _exit(EXIT_FAILURE);

    /* A torn request goes back as it is, for its caller to report. */
    if (message_read(bytes, size, &label))
        size = book_offer(book_open(path), label.number, size, bytes);
    _exit(fwrite(bytes, 1, size, stdout) != size || fflush(stdout));
}

/* Each try is a line of its job log, which comes through a pipe. */
int play_work_command(struct worker *worker)
{
    char arguments[512];
    int joblog[2];

    if (pipe(joblog) < 0)
        abort();
    snprintf(arguments, sizeof arguments,
             "work " QUEUE_NAME " --reply -j 2 --format raw --retries 1 --backoff 1ms"
             " --joblog /dev/fd/%d -- /proc/%d/exe " JOB_OPTION " %s",
             joblog[1], getppid(), book_path(worker->book));

    struct guest *guest = guest_start(worker, book_work_log(worker->book), COMMAND, arguments);

    close(joblog[1]);
    while (read(joblog[0], guest->bytes, sizeof guest->bytes) > 0)
        worker_advance(worker, &worker->dice);

    int status = guest_wait(guest);
    int result = status ? command_result(guest, status) : -EPIPE;

    return result == GONE ? guest_failed(guest, status) : worker_status(worker, result);
}
