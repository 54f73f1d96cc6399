#include "errand.h"

#include <pthread.h>

struct errand {
    struct call *call;
    emberq *queue;
    int64_t timeout_ns;
    int result;
    pthread_t runner;
    bool is_called_off;
};

/* While this thread runs signal handlers in the middle of one. */
static _Thread_local struct errand *interrupted;

static void *run(void *context)
{
    struct errand *errand = context;

    errand->result =
        errand->call->attempt(errand->queue, errand->call->context, errand->timeout_ns);
    handle_unlock(errand->call->handle);
    return NULL;
}

static bool has_ended_in_a_slice(pthread_t runner)
{
    PyThreadState *thread = PyEval_SaveThread();
    struct timespec until = realtime_in(SLICE_NS);
    bool has_ended = pthread_timedjoin_np(runner, NULL, &until) == 0;

    PyEval_RestoreThread(thread);
    return has_ended;
}

/* A push that has got in stays in, as when Python raises just after one. A reservation does not. */
static void call_off(struct errand *errand)
{
    if (errand->is_called_off || !handle_is_open(errand->call->handle))
        return;
    errand->is_called_off = true;

    emberq *queue = handle_lock(errand->call->handle);

    pthread_join(errand->runner, NULL);
    if (errand->result == 0 && errand->call->keeps_claim) {
        library.abort(queue);
        errand->result = -EINTR;
    }
    handle_unlock(errand->call->handle);
}

void errand_give_way(void)
{
    if (interrupted)
        call_off(interrupted);
}

static int await(struct errand *errand)
{
    while (!errand->is_called_off && !has_ended_in_a_slice(errand->runner)) {
        interrupted = errand;

        bool has_raised = !heed_signals();

        interrupted = NULL;
        if (has_raised) {
            call_off(errand);
            return RAISED;
        }
        if (!handle_is_open(errand->call->handle))
            return raise_inherited();
    }
    return errand->result < 0 ? -EINTR : errand->result;
}

int errand_run(struct call *call, int64_t timeout_ns)
{
    struct handle *handle = call->handle;
    struct errand errand = {call, handle_lock(handle), .timeout_ns = timeout_ns};

    if (pthread_create(&errand.runner, NULL, run, &errand)) {
        handle_unlock(handle);
        return -EINTR;
    }

    /* Or a handler's push could wait in it for a reservation that only this call can end. */
    handle->owner = NOBODY;

    int result = await(&errand);

    handle->owner = this_thread();
    return result;
}
