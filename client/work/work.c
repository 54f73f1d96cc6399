/* emberq work: one thread that fills free slots and polls its jobs and its queue. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/signals.h"
#include "clock.h"
#include "commands.h"
#include "format/record.h"
#include "framing.h"
#include "program.h"
#include "work/account.h"
#include "work/worker.h"

/* Only against a job that never stops. Whether a reply is too large is for its caller to say. */
#define USUAL_MAX_REPLY (64 << 20)

#define HOLDS_PAUSE_MS 10

static void signal_jobs(const struct worker *worker, int signal)
{
    for (unsigned i = 0; i < worker->slot_count; i++)
        job_signal(&worker->slots[i].job, signal);
}

static void pass_signals(const struct worker *worker)
{
    for (struct signalfd_siginfo info; read(worker->passed_signals, &info, sizeof info) > 0;)
        signal_jobs(worker, info.ssi_signo == SIGUSR1 ? KEEPER_PASS_USR1 : KEEPER_PASS_USR2);
}

static void obey_signals(struct worker *worker)
{
    int stops = signals_checkpoint();

    if (stops == 1 && !worker->draining && worker->busy)
        report(STATUS_DONE, "letting %u job%s finish; a second signal ends %s", worker->busy,
               plural(worker->busy), worker->busy == 1 ? "it" : "them");
    worker->draining |= stops > 0;
    if (stops < 2 || worker->ending)
        return;
    worker->ending = true;
    signal_jobs(worker, KEEPER_END);
}

/* With nothing else to attend to, this waits. Returns whether it started a job. */
static bool fill_slot(struct worker *worker, struct slot *slot)
{
    const struct settings *settings = worker->session.settings;
    bool until_empty = GIVEN(settings, UNTIL_EMPTY);
    int result = session_acquire(&worker->session, &slot->message, 1,
                                 worker->busy || until_empty ? 0 : settings->timeout);

    if (result > 0) {
        pass_signals(worker); /* those that came before it are not for this job */
        slot_start(worker, slot);
        return true;
    }

    /* Holds run out while many jobs have no tray, and come back as those end or get one. */
    if (result == -ENOBUFS)
        poll(NULL, 0, HOLDS_PAUSE_MS);
    if (result == -EINTR || result == -ENOBUFS || (result == -ETIMEDOUT && worker->busy))
        return false;
    worker->draining = true;
    if (result != -EPIPE && !(result == -ETIMEDOUT && until_empty))
        worker_fail(worker, session_report_empty(&worker->session, result));
    return false;
}

static void fill_slots(struct worker *worker)
{
    for (unsigned i = 0; i < worker->slot_count && !worker->draining; i++)
        if (worker->slots[i].state == SLOT_FREE && !fill_slot(worker, &worker->slots[i]))
            return;
}

static size_t event_count(const struct worker *worker)
{
    return 2 * (size_t)worker->slot_count + 2;
}

/* Watches each slot's two pipes, signals, and the queue if a slot is free. Returns the next step.
 */
static int64_t choose_events(struct worker *worker, struct pollfd *fds)
{
    int64_t due = INT64_MAX;

    for (unsigned i = 0; i < worker->slot_count; i++) {
        const struct slot *slot = &worker->slots[i];
        int64_t next = slot_due(worker, slot);

        *fds++ = (struct pollfd){slot->job.outcome_fd, POLLIN, 0};
        *fds++ = (struct pollfd){slot->job.output_fd, POLLIN, 0};
        if (next < due)
            due = next;
    }
    *fds++ = (struct pollfd){worker->passed_signals, POLLIN, 0};
    *fds = (struct pollfd){-1, POLLIN, 0};
    if (!worker->draining && worker->busy < worker->slot_count) {
        fds->fd = emberq_fd(worker->session.queue);
        worker_fail(worker, report_result(fds->fd));
    }
    return due;
}

static void handle_events(struct worker *worker, struct pollfd *fds)
{
    struct timespec left = clock_until(choose_events(worker, fds));

    if (ppoll(fds, event_count(worker), &left, NULL) < 0 && errno != EINTR)
        exit(report(STATUS_FAILED, "cannot watch the jobs: %s; lower -j, or raise ulimit -n",
                    strerror(errno)));
    obey_signals(worker);
    pass_signals(worker);
    for (unsigned i = 0; i < worker->slot_count; i++, fds += 2) {
        struct slot *slot = &worker->slots[i];

        if (fds[1].revents)
            job_collect(&slot->job);
        if (fds[0].revents)
            slot_finish(worker, slot);
        slot_advance(worker, slot);
    }
}

static size_t output_limit(const struct worker *worker)
{
    const struct session *output = &worker->output;

    if (GIVEN(worker->session.settings, REPLY))
        return session_max_reply(&worker->session, USUAL_MAX_REPLY);
    return output->framing.layout ? record_longest_text(output->framing.layout)
                                  : output->opening.max_message;
}

static void make_slots(struct worker *worker)
{
    const struct gpus *gpus = &worker->gpus;

    worker->slots = calloc(worker->slot_count, sizeof *worker->slots);
    for (unsigned i = 0; worker->slots && i < worker->slot_count; i++)
        worker->slots[i] = (struct slot){
            .gpu = gpus->count ? gpus->names[i % gpus->count] : NULL,
            .job = {.outcome_fd = -1, .output_fd = -1, .output_limit = output_limit(worker)},
        };
}

static void run_jobs(struct worker *worker)
{
    struct pollfd *fds = calloc(event_count(worker), sizeof *fds);

    make_slots(worker);
    if (!fds || !worker->slots)
        worker_fail(worker, report(STATUS_FAILED, "out of memory"));
    while (fds && worker->slots && (worker->busy || !worker->draining)) {
        fill_slots(worker);
        obey_signals(worker);
        if (worker->busy)
            handle_events(worker, fds);
    }
    free(fds);
    free(worker->slots);
}

static int work(struct worker *worker)
{
    const struct settings *settings = worker->session.settings;

    gpus_question(&worker->gpus, worker->slot_count);
    if (!GIVEN(settings, UNTIL_EMPTY))
        session_follow(&worker->session);
    run_jobs(worker);
    if (worker->buried)
        report(STATUS_DONE, "%" PRIu64 " message%s failed; 'emberq peek %s --all' shows which",
               worker->buried, plural(worker->buried), worker->dead_letters.name);
    if (GIVEN(settings, SEAL_OUTPUT) && !worker->status && !signals_stops())
        worker_fail(worker, report_result(emberq_seal(worker->output.queue)));
    if (GIVEN(settings, FAIL_ON_DEAD) && (worker->buried || worker->unburied))
        worker_fail(worker, STATUS_FAILED);

    /* One signal asks for an orderly end, and it has had one. */
    worker->session.stopped = worker->ending;
    return worker->status;
}

/* In `work a b -- echo`, b counts as the command, but it was hardly meant to be. */
static int check_command(const struct settings *settings)
{
    for (char **word = settings->operands; *word && !settings->has_dashes; word++)
        if (!strcmp(*word, "--") && !program_exists(settings->operands[0]))
            return report(STATUS_USAGE, "unexpected '%s' before --; usage: emberq work %s",
                          settings->operands[0], work_command.usage);
    return STATUS_DONE;
}

/* The library has seen to the opposite case. */
static int check_kind(const struct session *session)
{
    if (session->opening.kind != EMBERQ_KIND_CALLS || GIVEN(session->settings, REPLY))
        return STATUS_DONE;
    return report(STATUS_FAILED,
                  "'%s' is a call queue, and its callers would all get errors; add --reply, to "
                  "answer with each job's stdout",
                  session->name);
}

static int prepare_signals(struct worker *worker)
{
    sigset_t passed;

    sigemptyset(&passed);
    sigaddset(&passed, SIGUSR1);
    sigaddset(&passed, SIGUSR2);

    /* An inherited SIG_IGN would throw the jobs' statuses away. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &passed, &worker->job_mask);
    worker->passed_signals = signalfd(-1, &passed, SFD_NONBLOCK | SFD_CLOEXEC);
    if (worker->passed_signals < 0)
        return report(STATUS_FAILED, "cannot watch for signals: %s", strerror(errno));
    return STATUS_DONE;
}

static int prepare(struct worker *worker, const struct settings *settings)
{
    int status = check_command(settings);

    if (!status && GIVEN(settings, MAX_REPLY) && !GIVEN(settings, REPLY))
        status = report(STATUS_USAGE, "--max-reply needs --reply; add it");
    if (!status)
        status = gpus_parse(&worker->gpus, settings->gpus);
    if (!status)
        status = prepare_signals(worker);
    if (!status)
        status = dead_letters_init(&worker->dead_letters, settings, settings->queue, ".dead");
    if (!status)
        status = account_open(worker, settings);
    if (!status && settings->output)
        status = session_open_target(&worker->output, settings, settings->output, NULL);
    if (!status && settings->output)
        status = framing_adopt(&worker->output);
    worker->slot_count =
        GIVEN(settings, GPUS) && !GIVEN(settings, JOBS) ? worker->gpus.count : settings->jobs;
    if (!status)
        status = framing_open(&worker->session, settings, EMBERQ_POP);
    if (!status)
        status = check_kind(&worker->session);
    if (!status)
        status = dead_letters_set_type(&worker->dead_letters, worker->session.opening.record_type);
    return status;
}

static int work_run(const struct settings *settings)
{
    struct worker worker = {.joblog = -1};
    int status = prepare(&worker, settings);

    if (!status)
        status = work(&worker);
    free(worker.gpus.text);
    return session_close(&worker.session, session_close(&worker.output, status));
}

const struct command work_command = {
    .name = "work",
    .usage = "QUEUE [OPTION...] -- COMMAND [ARG...]",
    .summary = "run a command for each message",
    .details =
        "Runs until the stream ends. The message replaces {} in the arguments, or else goes\n"
        "to stdin; no shell sees it. $EMBERQ_DELIVERIES is 1 on the first try. Status 0\n"
        "acknowledges; anything else is retried, and then goes to the dead-letter queue.\n"
        "One SIGINT or SIGTERM lets running jobs finish; a second ends them. SIGUSR1 and\n"
        "SIGUSR2 are passed on to the jobs. Where a queue has a record type, jobs read and\n"
        "print its messages as JSON, unless there is a --format. With --reply it serves a\n"
        "call queue: a successful job's stdout, as it is, goes to the caller, and a dead\n"
        "letter gives the caller an error.\n",
    .examples = "  emberq work images -j 8 -- convert {} {}.jpg\n"
                "  emberq work runs --gpus 0,1,2,3 --joblog runs.jsonl -- ./train.py {}\n"
                "  emberq work blobs --all --output sums -- sha256sum\n"
                "  emberq work lookups --reply -j 8 -- ./fetch-row {}\n"
                "  emberq work hits --struct 'int id; float score;' -- ./handle.sh\n",
    .options = WITH(JOBS) | WITH(GPUS) | WITH(FAIL_ON_DEAD) | WITH(JOBLOG) | WITH(RETRIES) |
               WITH(BACKOFF) | WITH(DEAD_LETTER) | WITH(JOB_TIMEOUT) | WITH(REPLY) |
               WITH(MAX_REPLY) | WITH(OUTPUT) | WITH(SEAL_OUTPUT) | WITH(UNTIL_EMPTY) |
               WITH(JOB_FORMAT) | WITH(STRUCT) | WITH(TIMEOUT) | WITH(NO_CREATE),
    .operands = QUEUE_AND_COMMAND,
    .run = work_run,
};
