#include "errand.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

/* Of the main thread, until the runner is DONE. */
enum phase {
    WAITING,
    IN_HANDLERS,
    DONE
};

struct errand {
    struct call *call;
    emberq *queue;
    int64_t timeout_ns;
    int result;
    _Atomic(enum phase) phase;
};

static bool has_reserved(const struct errand *errand)
{
    return errand->result == 0 && errand->call->keeps_claim;
}

static void *run(void *context)
{
    struct errand *errand = context;

    errand->result =
        errand->call->attempt(errand->queue, errand->call->context, errand->timeout_ns);

    /* A reservation would stop the queue until the handlers end, and they may wait for it. */
    if (atomic_exchange(&errand->phase, DONE) == IN_HANDLERS && has_reserved(errand)) {
        library.abort(errand->queue);
        errand->result = -EINTR;
    }
    handle_unlock(errand->call->handle);
    return NULL;
}

static bool has_ended_in_a_slice(pthread_t runner)
{
    PyThreadState *thread = PyEval_SaveThread();
    struct timespec until;

    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + SLICE_NS) / 1000000000;
    until.tv_nsec = (until.tv_nsec + SLICE_NS) % 1000000000;

    bool has_ended = pthread_timedjoin_np(runner, NULL, &until) == 0;

    PyEval_RestoreThread(thread);
    return has_ended;
}

/* A push that has got in stays in, as when Python raises just after one. A reservation does not. */
static void call_off(struct errand *errand, pthread_t runner)
{
    emberq *queue = handle_lock(errand->call->handle);

    pthread_join(runner, NULL);
    if (has_reserved(errand))
        library.abort(queue);
    handle_unlock(errand->call->handle);
}

static bool move_on(struct errand *errand, enum phase from, enum phase to)
{
    return atomic_compare_exchange_strong(&errand->phase, &from, to);
}

static int await(struct errand *errand, pthread_t runner)
{
    while (!has_ended_in_a_slice(runner)) {
        if (!move_on(errand, WAITING, IN_HANDLERS))
            continue;

        bool has_raised = !heed_signals();

        move_on(errand, IN_HANDLERS, WAITING);
        if (!handle_is_open(errand->call->handle)) /* a handler has forked */
            return has_raised ? RAISED : raise_inherited();
        if (has_raised) {
            call_off(errand, runner);
            return RAISED;
        }
    }
    return errand->result < 0 ? -EINTR : errand->result;
}

int errand_run(struct call *call, int64_t timeout_ns)
{
    struct handle *handle = call->handle;
    struct errand errand = {call, handle_lock(handle), timeout_ns, 0, WAITING};
    pthread_t runner;

    if (pthread_create(&runner, NULL, run, &errand)) {
        handle_unlock(handle);
        return -EINTR;
    }

    /* Or a handler's push could wait in it for a reservation that only this call can end. */
    handle->owner = NOBODY;

    int result = await(&errand, runner);

    handle->owner = this_thread();
    return result;
}
