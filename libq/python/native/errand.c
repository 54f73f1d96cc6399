#include "errand.h"

#include <pthread.h>
#include <time.h>

struct errand {
    struct call *call;
    emberq *queue;
    int64_t timeout_ns;
    int result;
};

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
    if (errand->result == 0 && errand->call->keeps_claim)
        library.abort(queue);
    handle_unlock(errand->call->handle);
}

static int await(struct errand *errand, pthread_t runner)
{
    while (!has_ended_in_a_slice(runner)) {
        bool has_raised = PyErr_CheckSignals();

        if (!handle_is_open(errand->call->handle)) /* a handler has forked */
            return has_raised ? RAISED : call_raise_inherited();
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
    struct errand errand = {call, handle_lock(handle), timeout_ns, 0};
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
