#include "soak/round.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "core/ring.h"
#include "soak/tables.h"
#include "support/daemon.h"

#define TICK_US 500
#define FUSE_WAIT_NS 10000000 /* for a worker to light its fuse, before the signal is just sent */
#define LONGEST_STOP_NS 10000000

/* A later kill could undo a wedge, so the signals pause this often until all are seen to move. */
#define KILLS_PER_LULL 40

enum post_state {
    POST_VACANT,
    POST_FILLED,
    POST_RECOVERING, /* no successor yet, whose open would prompt the daemon */
    POST_ENDED,
};

/* A role, and the worker that has it now. */
struct post {
    const struct role *role;
    struct desk *desk;
    enum post_state state;
    pid_t pid;
    uint16_t life;
    bool is_spared; /* of kills, any of which could hide a lost reply */
    uint64_t progress_at_start;
    uint64_t progress_at_lull;
    int signal; /* 0, or what it gets at `signal_at` */
    int64_t signal_at;
};

struct round {
    struct soak *soak;
    struct ledger *ledger;
    const struct emberq_shared *tables;
    struct post posts[ROLES_MAX];
    struct post *posts_end;
    emberq *dead_letters; /* of a call queue */
    int64_t now;
    int64_t daemon_continues_at; /* 0 unless it is stopped */
};

static uint32_t roll(struct round *round, uint32_t limit)
{
    return dice_below(&round->soak->dice, limit);
}

static void post_fill(struct round *round, struct post *post)
{
    bool is_brief = roll(round, 4) == 0;
    struct worker worker = {
        .ledger = round->ledger,
        .desk = post->desk,
        .dice = dice_roll(&round->soak->dice),
        .retires_at = post->desk->progress + 100 + roll(round, is_brief ? 200 : 100000),
        .life = ledger_new_life(round->ledger),
        .book = round->soak->book,
        .answer = round->soak->book ? server_answer : NULL,
    };
    const struct role *role = post->role;

    if (round->soak->release && roll(round, 2)) {
        role = &released_roles[role - roles];
        round->soak->released_workers++;
    }
    post->life = worker.life;
    post->is_spared = is_brief && role->is_caller;
    post->progress_at_start = post->desk->progress;
    post->desk->guest = post->desk->fuse = post->signal = 0;
    post->pid = fork();
    if (post->pid >= 0)
        setpgid(post->pid, 0); /* in both processes, so that signals reach a guest too */
    if (post->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, post->role->name);
        _exit(role->play(&worker));
    }
    if (post->pid > 0)
        post->state = POST_FILLED;
}

static void post_signal(struct round *round, struct post *post, int signal)
{
    if (signal == SIGKILL)
        ledger_note_kill(round->ledger, post->life);
    kill(-post->pid, signal);
    post->signal = 0;
}

static void post_plan(struct round *round, struct post *post, int signal, int64_t delay_ns)
{
    if (signal == SIGKILL)
        store_seq_cst(&round->ledger->disturbed, UINT32_MAX);
    post->signal = signal;
    post->signal_at = round->now + delay_ns;
}

static void post_bury(struct round *round, struct post *post)
{
    for (int lane = 0; lane < LANES; lane++) {
        ledger_note_killed_pop(round->ledger, post->desk->pop_buffers[lane], BUFFER_SIZE);
        memset(post->desk->pop_buffers[lane], 0, sizeof(struct label));
    }
    round->soak->kills++;
    post->state = POST_RECOVERING;
}

static void post_watch(struct round *round, struct post *post)
{
    int status;

    if (waitpid(post->pid, &status, WNOHANG | WUNTRACED) <= 0) {
        if (post->signal && round->now >= post->signal_at)
            post_signal(round, post, post->signal);
    } else if (WIFSTOPPED(status)) {
        round->soak->stops++;
        kill(-post->pid, SIGSTOP); /* a fuse stops only the worker */

        /* A kill that is planned stays so: its fuse may be set, and note_calm() has to know. */
        bool survives = post->signal != SIGKILL && (post->is_spared || roll(round, 4));

        post_plan(round, post, survives ? SIGCONT : SIGKILL, roll(round, LONGEST_STOP_NS));
    } else if (status == SIGKILL && round->ledger->killed_at[post->life]) {
        post_bury(round, post);
    } else {
        int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;

        if (code != EXIT_ENDED && code != EXIT_RETIRED)
            ledger_fault(round->ledger, COUNT_FAILED, "the %s ended with wait status %#x",
                         post->role->name, status);
        post->state = code == EXIT_ENDED ? POST_ENDED : POST_VACANT;
    }
}

static void post_await_recovery(struct round *round, struct post *post)
{
    pid_t guest = load_seq_cst(&post->desk->guest);

    if (tables_have_seat_of(round->tables, guest ? guest : post->pid))
        return;

    int64_t took = monotonic_ns() - round->ledger->killed_at[post->life];

    if (took > round->soak->longest_recovery_ns)
        round->soak->longest_recovery_ns = took;
    post->state = POST_VACANT;
}

static void daemon_continue(struct round *round)
{
    if (round->daemon_continues_at)
        kill(test_daemon_pid(), SIGCONT);
    round->daemon_continues_at = 0;
}

/* A copying pop tells no delivery count, so its order is checked only between the kills. */
static void note_calm(struct round *round)
{
    struct ledger *ledger = round->ledger;

    for (const struct post *post = round->posts; post < round->posts_end; post++)
        if (post->state == POST_FILLED &&
            (post->signal == SIGKILL || load_seq_cst(&ledger->killed_at[post->life])))
            return;
    compare_swap(&ledger->disturbed, &(uint32_t){UINT32_MAX}, load_seq_cst(&ledger->numbers));
}

/* Waits a moment, then does what has become due. False once there is a reason to give up. */
static bool round_tick(struct round *round)
{
    usleep(TICK_US);
    round->now = monotonic_ns();
    if (round->now >= round->daemon_continues_at)
        daemon_continue(round);
    for (struct post *post = round->posts; post < round->posts_end; post++) {
        if (post->state == POST_FILLED)
            post_watch(round, post);
        if (post->state == POST_RECOVERING)
            post_await_recovery(round, post);
        if (post->state == POST_VACANT)
            post_fill(round, post);
    }
    note_calm(round);
    if (round->dead_letters)
        book_read_dead_letters(round->soak->book, round->dead_letters);
    return !load_relaxed(&round->ledger->counts[COUNT_FAILED]);
}

static void choose_daemon(struct round *round)
{
    struct soak *soak = round->soak;
    bool is_released = soak->restarts == 0 || roll(round, 2);

    setenv("EMBERQ_BUILD", is_released ? soak->release : soak->build, 1);
    soak->released_daemons += is_released;
}

static void restart_daemon(struct round *round)
{
    daemon_continue(round);
    if (round->soak->release)
        choose_daemon(round);
    if (test_daemon_stop(roll(round, 4) ? SIGKILL : SIGTERM) < 0 || test_daemon_start() < 0)
        ledger_fault(round->ledger, COUNT_FAILED, "the daemon did not restart in good order");
    round->soak->restarts++;
}

static void strike_daemon(struct round *round)
{
    if (round->daemon_continues_at)
        return;
    if (roll(round, 3) == 0) {
        kill(test_daemon_pid(), SIGSTOP);
        round->daemon_continues_at = round->now + roll(round, LONGEST_STOP_NS);
    } else {
        restart_daemon(round);
    }
}

static void purge(struct round *round)
{
    if (round->daemon_continues_at)
        return;
    book_purge(round->soak->book, round->ledger);
    round->soak->purges++;
}

/* Mostly at workers that have got going, and half of the time by their own fuse. */
static void round_strike(struct round *round)
{
    struct post *post = &round->posts[roll(round, round->soak->role_count)];
    int signal = roll(round, 5) && !post->is_spared ? SIGKILL : SIGSTOP;

    if (post->state != POST_FILLED || post->signal ||
        (load_relaxed(&post->desk->progress) == post->progress_at_start && roll(round, 32)))
        return;
    if (roll(round, 40) == 0)
        strike_daemon(round);
    if (round->soak->book && roll(round, 40) == 0)
        purge(round);
    if (roll(round, 2)) {
        post_plan(round, post, signal, FUSE_WAIT_NS);
        store_seq_cst(&post->desk->fuse, signal);
    } else {
        post_plan(round, post, signal, 0);
    }
}

static void report_wedge(struct round *round, const char *what, const struct post *post)
{
    char *stat = NULL;

    if (!round->soak->book || !book_report_lost(round->soak->book, round->ledger))
        ledger_fault(round->ledger, COUNT_WEDGED, "%s%s%s", what, post ? post->role->name : "",
                     post && post->state == POST_RECOVERING ? ", which is not recovered" : "");
    daemon_continue(round);
    if (emberq_control(&stat, "{\"request\":\"stat\",\"name\":\"" QUEUE_NAME "\"}", NULL) == 0)
        fprintf(stderr, "soak: %s\n", stat);
    free(stat);
}

static const struct post *find_idle_post(const struct round *round)
{
    for (const struct post *post = round->posts; post < round->posts_end; post++)
        if (load_relaxed(&post->desk->progress) == post->progress_at_lull ||
            post->state == POST_RECOVERING)
            return post;
    return NULL;
}

/* Waits until every role has moved, the host ring has lapped, and earlier calls are over. */
static bool round_lull(struct round *round)
{
    const uint64_t *head = &round->tables->counters[0].head;
    uint64_t lapped = load_relaxed(head) + EMBERQ_POSITION(round->tables->header.ring_size);
    int64_t deadline = monotonic_ns() + round->soak->patience_ns;
    struct book *book = round->soak->book;
    uint32_t newest = load_seq_cst(&round->ledger->numbers);

    for (struct post *post = round->posts; post < round->posts_end; post++)
        post->progress_at_lull = load_relaxed(&post->desk->progress);
    while (round_tick(round)) {
        const struct post *idle = find_idle_post(round);
        bool is_owed = book && book_first_open(book, round->ledger) <= newest;

        if (ledger_is_full(round->ledger) ||
            (!idle && !is_owed && position_before(lapped, load_relaxed(head))))
            return true;
        if (round->now > deadline) {
            report_wedge(round,
                         idle      ? "no progress by the "
                         : is_owed ? "a call does not end"
                                   : "the ring does not lap",
                         idle);
            break;
        }
    }
    return false;
}

static bool round_storm(struct round *round, uint64_t kills)
{
    struct soak *soak = round->soak;
    uint64_t lull_at = soak->kills + KILLS_PER_LULL;

    while (soak->kills < kills && !ledger_is_full(round->ledger)) {
        if (!round_tick(round))
            return false;
        round_strike(round);
        if (soak->kills < lull_at)
            continue;
        if (!soak->restarts) /* in a short soak the dice may never ask for one */
            restart_daemon(round);
        if (!round_lull(round))
            return false;
        lull_at = soak->kills + KILLS_PER_LULL;
    }
    return true;
}

static const struct post *find_unended_post(const struct round *round)
{
    for (const struct post *post = round->posts; post < round->posts_end; post++)
        if (post->state != POST_ENDED)
            return post;
    return NULL;
}

/* Seals under traffic, with the last signals still on their way. */
static bool round_drain(struct round *round, emberq *queue)
{
    int64_t deadline = monotonic_ns() + round->soak->patience_ns;

    for (struct post *post = round->posts; post < round->posts_end; post++)
        store_seq_cst(&post->desk->sealed, true);
    emberq_seal(queue);
    while (round_tick(round)) {
        const struct post *unended = find_unended_post(round);

        if (!unended)
            return true;
        if (round->now > deadline) {
            report_wedge(round, "the stream does not end for the ", unended);
            break;
        }
    }
    return false;
}

static void round_dismiss(struct round *round)
{
    daemon_continue(round);
    for (struct post *post = round->posts; post < round->posts_end; post++) {
        if (post->state == POST_FILLED) {
            post_signal(round, post, SIGKILL);
            waitpid(post->pid, NULL, 0);
        }
    }
}

/* Only its figures are of use. */
static emberq_stats queue_figures(struct ledger *ledger)
{
    emberq_stats *stats;
    emberq_stats figures = {0};

    if (emberq_stat(&stats, QUEUE_NAME, NULL) == 0)
        figures = *stats;
    else
        ledger_fault(ledger, COUNT_FAILED, "%s", emberq_error());
    emberq_stats_free(stats);
    return figures;
}

/* The first stat makes the daemon sweep and trim, and the second shows the result. */
static void check_for_leaks(struct round *round, uint64_t memory_at_start)
{
    queue_figures(round->ledger);

    emberq_stats left = queue_figures(round->ledger);
    uint64_t messages = left.messages + left.held + left.calls;
    uint32_t used = tables_count_used(round->tables);

    if (used || left.inboxes || messages || left.memory != memory_at_start)
        ledger_fault(round->ledger, COUNT_LEAKED,
                     "%u seats, holds or regions, %u inboxes, %u messages and %lld bytes", used,
                     (unsigned)left.inboxes, (unsigned)messages,
                     (long long)(left.memory - memory_at_start));
}

static emberq *round_open(struct round *round)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;
    emberq *queue = NULL;

    options.flags = EMBERQ_FRESH | (round->soak->book ? EMBERQ_KIND_CALLS : 0);
    options.ring_size = 16384 << 2 * roll(round, 3);
    options.max_message = MESSAGE_MAX;
    if (emberq_create(QUEUE_NAME, &options) || emberq_open(&queue, QUEUE_NAME, NULL) ||
        (round->soak->book && emberq_open(&round->dead_letters, QUEUE_NAME ".dead", NULL)))
        ledger_fault(round->ledger, COUNT_FAILED, "%s", emberq_error());
    else if (!(round->tables = tables_map(QUEUE_NAME)))
        ledger_fault(round->ledger, COUNT_FAILED, "cannot map the queue's file");
    return queue;
}

void round_run(struct soak *soak, uint64_t kills)
{
    struct round round = {.soak = soak, .ledger = soak->ledger};
    emberq *queue = round_open(&round);

    if (!round.tables) {
        emberq_close(queue);
        return;
    }

    uint64_t memory = queue_figures(round.ledger).memory;
    struct desk *desks = shared_new(ROLES_MAX * sizeof *desks);

    round.posts_end = round.posts + soak->role_count;
    for (size_t i = 0; i < ROLES_MAX; i++)
        round.posts[i] = (struct post){.desk = &desks[i]};
    for (struct post *post = round.posts; post != round.posts_end; post++)
        post->role = &soak->roles[post - round.posts];
    if (soak->fault)
        fault_plant(soak, queue);

    bool ended = round_storm(&round, kills) && round_drain(&round, queue);

    round_dismiss(&round);
    emberq_close(queue);
    emberq_close(round.dead_letters);
    if (ended) {
        check_for_leaks(&round, memory);
        if (soak->book)
            book_audit(soak->book, round.ledger);
        else
            ledger_audit(round.ledger);
    }
    munmap(desks, ROLES_MAX * sizeof *desks);
    tables_unmap(round.tables);
}
