/*
 * Starts, watches and ends the worker processes. The probe runs in the workers themselves, right
 * next to the work, because a virtual CPU that goes idle may wake up somewhere else.
 */
#include "bench/trial/crew.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SETUP_PATIENCE (30 * SECOND)
#define POLL_NS (200 * MICROSECOND)

struct board *board;

static pid_t members[CREW_MAX];
static unsigned member_count;
static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
    interrupted = number;
}

void crew_open(void)
{
    board = shared_alloc(sizeof *board);

    /* Leaving through exit() removes the private daemon's folder. */
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
}

static void pin(unsigned nth)
{
    cpu_set_t set;
    int cpu = -1;

    require(sched_getaffinity(0, sizeof set, &set) == 0, "sched_getaffinity");
    for (unsigned left = nth % CPU_COUNT(&set) + 1; left;) {
        cpu++;
        left -= CPU_ISSET(cpu, &set);
    }
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    require(sched_setaffinity(0, sizeof set, &set) == 0, "sched_setaffinity");
}

pid_t crew_fork(unsigned cpu)
{
    pid_t parent = getpid();
    pid_t child = fork();

    require(child >= 0, "fork");
    if (child > 0)
        return members[member_count++] = child;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    pin(cpu);
    return 0;
}

pthread_t thread_start(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    errno = pthread_create(&thread, NULL, run, argument);
    require(errno == 0, "pthread_create");
    return thread;
}

static void crew_kill(void)
{
    for (unsigned i = 0; i < member_count; i++)
        kill(members[i], SIGKILL);
    while (member_count)
        waitpid(members[--member_count], NULL, 0);
}

static void crew_reap(void)
{
    for (unsigned i = member_count; i-- > 0;) {
        int status;

        if (waitpid(members[i], &status, WNOHANG) <= 0)
            continue;
        members[i] = members[--member_count];
        if (status != 0) {
            crew_kill();
            if (WEXITSTATUS(status) == EXIT_SKIPPED)
                skip("a worker cannot run");
            fail("a worker ended with wait status %#x", status);
        }
    }
}

static void nap(int64_t nanoseconds)
{
    nanosleep(&(struct timespec){nanoseconds / SECOND, nanoseconds % SECOND}, NULL);
}

void crew_nap(int64_t nanoseconds)
{
    if (!interrupted)
        nap(nanoseconds);
    if (interrupted) {
        crew_kill();
        fail("interrupted");
    }
    crew_reap();
}

bool crew_join(int64_t deadline)
{
    while (member_count && now_ns() < deadline)
        crew_nap(MILLISECOND);

    bool finished = member_count == 0;

    crew_kill();
    return finished;
}

/* Waits for the whole crew. The two that probe keep their CPUs awake; the others stay off them. */
static void meet(atomic_uint *arrived, unsigned count, bool probes)
{
    atomic_fetch_add(arrived, 1);
    while (atomic_load(arrived) < count)
        probes ? (void)sched_yield() : nap(POLL_NS);
}

static void probe(unsigned position, double *result)
{
    if (position == 0)
        *result = probe_serve();
    else if (position == 1)
        probe_return();
}

static void worker_attach(struct worker *worker)
{
    /* Receiving ends come first: a sender may wait for its receiver to appear. */
    if (worker->in && settings.contender->attach)
        worker->in = settings.contender->attach(worker->in, false);
    if (worker->out && settings.contender->attach)
        worker->out = settings.contender->attach(worker->out, true);
}

static _Noreturn void worker_main(struct worker *worker, unsigned position, unsigned count,
                                  void (*work)(struct worker *))
{
    worker_attach(worker);
    meet(&board->ready, count, position < 2);
    probe(position, &board->probe_ns[0]);
    if (position == 0)
        atomic_store(&board->phase, PHASE_WARM);
    while (phase_now() == PHASE_SETUP)
        position < 2 ? (void)sched_yield() : nap(POLL_NS);
    if (work)
        work(worker);
    meet(&board->done, count, position < 2);
    probe(position, &board->probe_ns[1]);
    _exit(EXIT_SUCCESS);
}

void crew_start(struct worker *workers, unsigned count, void (*work)(struct worker *))
{
    int64_t deadline = now_ns() + SETUP_PATIENCE;

    board->phase = PHASE_SETUP;
    board->ready = board->done = 0;
    board->ball = 0;
    for (unsigned i = 0; i < count; i++)
        if (crew_fork(workers[i].cpu) == 0)
            worker_main(&workers[i], i, count, work);
    while (phase_now() == PHASE_SETUP) {
        if (now_ns() > deadline)
            fail("the workers did not start");
        crew_nap(MILLISECOND);
    }
}

uint64_t tally_total(const struct tally *tallies)
{
    uint64_t total = 0;

    for (unsigned i = 0; i < CREW_MAX; i++)
        total += atomic_load_explicit(&tallies[i].count, memory_order_relaxed);
    return total;
}

void crew_await(uint64_t count, int64_t patience)
{
    int64_t deadline = now_ns() + patience;

    while (tally_total(board->received) < count && now_ns() < deadline)
        crew_nap(MILLISECOND);
}

void crew_audit(void)
{
    uint64_t sent = tally_total(board->sent);
    uint64_t received = tally_total(board->received);
    uint64_t difference = 0;

    for (unsigned i = 0; i < CREW_MAX; i++)
        difference += board->sent[i].digest - board->received[i].digest;
    if (sent != received || difference)
        fail("lost or repeated messages: %lu were sent, and %lu%s received", sent, received,
             sent == received ? " with other numbers" : "");
    report_figure("checked", (double)received);
}
