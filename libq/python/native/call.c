#include "call.h"

#include <math.h>
#include <sys/syscall.h>

#include "errand.h"

/* A thread that has no handle to itself polls, ever less often. */
#define FIRST_NAP_NS 100000

/* A thread whose handle was closed for the exit opens no other, unless that is slow to come. */
#define EXIT_NAP_NS 1000000000

static _Thread_local int holding_depth;

int to_deadline(PyObject *timeout, void *deadline)
{
    double seconds = timeout == Py_None ? INFINITY : PyFloat_AsDouble(timeout);

    if (!(seconds >= 0)) {
        PyObject *kind = PyErr_Occurred() ? PyExc_TypeError : PyExc_ValueError;

        if (!PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_TypeError)) {
            PyErr_Clear();
            PyErr_Format(kind, "timeout must be None or a number of seconds from 0 up, not %R",
                         timeout);
        }
        return false;
    }
    *(int64_t *)deadline = seconds == 0    ? AT_ONCE
                           : seconds > 1e9 ? INT64_MAX
                                           : monotonic_ns() + (int64_t)(seconds * 1e9);
    return true;
}

bool call_heed_signals_holding(void)
{
    holding_depth++;

    bool went_well = heed_signals();

    holding_depth--;
    return went_well;
}

int64_t at_most_until(int64_t deadline, int64_t length)
{
    int64_t left = deadline - monotonic_ns();

    return left < 1 ? 1 : left < length ? left : length;
}

static int attempt(struct call *call, int64_t timeout_ns)
{
    struct handle *handle = call->handle;
    emberq *queue = handle_lock(handle);
    PyThreadState *thread = timeout_ns || call->is_long ? PyEval_SaveThread() : NULL;
    int result = call->attempt(queue, call->context, timeout_ns);

    handle_unlock(handle);
    if (thread)
        PyEval_RestoreThread(thread);
    if (handle_is_open(handle))
        return result;
    nap(EXIT_NAP_NS);
    return call->keeps_claim ? -EINTR : result;
}

/* A push that has waited for a slice in vain then waits in one piece; see errand.h. */
static int attempt_until(struct call *call, int64_t deadline, bool has_timed_out)
{
    if (call->use != USE_PUSH || !has_timed_out)
        return attempt(call, at_most_until(deadline, SLICE_NS));

    bool runs_handlers = syscall(SYS_gettid) == getpid();

    return (runs_handlers ? errand_run : attempt)(call, at_most_until(deadline, INT64_MAX));
}

static int end_attempt(const struct call *call, int result)
{
    if (result < 0 || !call->keeps_claim)
        handle_unclaim(call->handle);
    return result;
}

/*
 * Only the watched handle can reset the descriptor, by finding the queue empty for itself. It asks
 * for a size that no message has, and so takes nothing.
 */
static void reset_descriptor(struct pool *pool, const struct call *call)
{
    struct handle *watched = pool->watched;
    const size_t size_of_none = SIZE_MAX / 2;

    if (call->use != USE_TAKE || !watched || watched == call->handle || !handle_is_open(watched) ||
        handle_is_moving(watched))
        return;
    library.pop_records(handle_lock(watched), &(char){0}, size_of_none, 1, 0);
    handle_unlock(watched);
}

static bool is_not_yet(int result)
{
    return result == -EAGAIN || result == -ETIMEDOUT || result == -EINTR || result == -EBUSY;
}

int call_wait(struct pool *pool, struct call *call, int64_t deadline)
{
    bool has_timed_out = false;

    errand_give_way();
    for (int64_t next_nap = FIRST_NAP_NS;;) {
        if (!heed_signals())
            return RAISED;

        /* Only the handle that holds a message knows that the end of the stream waits for it. */
        struct handle *held = call->use == USE_TAKE ? pool_find_held(pool) : NULL;
        struct handle *only = held ? held : call->only;

        call->handle = only ? pool_claim_again(pool, only) : pool_claim(pool, call->use);
        if (!call->handle)
            return RAISED;

        bool is_own = call->handle->owner == this_thread();
        int result = end_attempt(call, is_own ? attempt_until(call, deadline, has_timed_out)
                                              : attempt(call, 1));

        if (!is_not_yet(result) || (result == -EAGAIN && (held || holding_depth)))
            return result;
        if (result != -EINTR && monotonic_ns() >= deadline)
            return -ETIMEDOUT;
        has_timed_out = result == -ETIMEDOUT;
        if (!is_own || result == -EAGAIN || result == -EBUSY) {
            nap(at_most_until(deadline, next_nap));
            next_nap = next_nap < SLICE_NS / 2 ? 2 * next_nap : SLICE_NS;
        }
    }
}

int call_run(struct pool *pool, struct call *call, int64_t deadline)
{
    call->handle = pool_claim(pool, call->use);

    int result = call->handle ? end_attempt(call, attempt(call, 0)) : RAISED;

    if (is_not_yet(result))
        result = deadline == AT_ONCE ? -ETIMEDOUT : call_wait(pool, call, deadline);
    if (is_not_yet(result))
        reset_descriptor(pool, call);
    pool_trim(pool);
    return result;
}
