#include "pool.h"

#include "lease.h"
#include "reservation.h"

/* A queue has only 510 seats, for all its processes. */
#define MOST_HANDLES 32
#define MOST_IDLE_HANDLES 8

/* How long the daemon may take to give a further handle, and is left alone if it does not. */
#define SPARE_PATIENCE_NS 250000000
#define SPARE_PAUSE_NS 1000000000

int pool_raise_closed(const struct pool *pool)
{
    PyErr_Format(PyExc_ValueError, "queue '%s' is closed", PyBytes_AsString(pool->name));
    return RAISED;
}

/* The first handle says where the queue is, and the others have to reach that same one. */
static int identify(struct pool *pool, emberq *queue)
{
    emberq_info info = {.size = sizeof info};
    int result = library.get_info(queue, &info);

    if (result < 0)
        return result;
    if (pool->id && pool->id != info.id)
        return -ESTALE;
    pool->max_message = info.max_message;
    pool->takes_calls = info.kind == EMBERQ_KIND_CALLS;
    if (pool->id)
        return 0;

    PyObject *dir = PyBytes_FromString(info.dir);

    if (!dir)
        return RAISED;
    Py_DECREF(pool->dir);
    pool->dir = dir;
    pool->id = info.id;
    return 0;
}

static int add(struct pool *pool, emberq *queue)
{
    int result = pool->is_closed ? pool_raise_closed(pool) : identify(pool, queue);

    if (result < 0) {
        library.close(queue);
        return result;
    }

    struct handle **link = &pool->handles;

    while (*link)
        link = &(*link)->next_in_pool;
    *link = handle_new(queue);
    if (*link)
        return 0;
    PyErr_NoMemory();
    return RAISED;
}

int pool_open(struct pool *pool, emberq_options *options)
{
    const char *name = PyBytes_AsString(pool->name);
    const char *dir = PyBytes_AsString(pool->dir);
    emberq *queue;

    options->dir = *dir ? dir : NULL;
    pool->count++;

    PyThreadState *thread = PyEval_SaveThread();
    int result = library.open(&queue, name, options);

    PyEval_RestoreThread(thread);
    if (result == 0)
        result = add(pool, queue);
    pool->count -= result < 0;
    return result;
}

static void remove_handle(struct pool *pool, struct handle **link)
{
    struct handle *handle = *link;

    *link = handle->next_in_pool;
    pool->count--;
    if (pool->watched == handle)
        pool->watched = NULL;
    for (struct lease *lease = handle->leases, *next; lease; lease = next) {
        next = lease->next;
        lease_give_up(lease);
    }
    if (handle->reservation)
        reservation_abort(handle->reservation);
    handle_retire(handle);
}

void pool_close(struct pool *pool)
{
    pool->is_closed = true;
    while (pool->handles)
        remove_handle(pool, &pool->handles);
}

void pool_trim(struct pool *pool)
{
    size_t idle = 0;

    for (struct handle **link = &pool->handles; *link;) {
        if (!(*link)->claims && *link != pool->watched && ++idle > MOST_IDLE_HANDLES)
            remove_handle(pool, link);
        else
            link = &(*link)->next_in_pool;
    }
}

/* This thread's own, so that it takes up few, or else a free one. */
static struct handle *find_undisturbed(struct pool *pool, enum use use)
{
    struct handle *found = NULL;

    for (struct handle **link = &pool->handles, *handle; (handle = *link);) {
        if (!handle_is_open(handle)) {
            remove_handle(pool, link);
            continue;
        }
        if (!handle->claims && !found)
            found = handle;
        if (handle->claims && handle->owner == this_thread() && !handle->moving &&
            !(use == USE_PUSH && handle->reservation) && !(use == USE_CALL && handle->is_calling))
            return handle;
        link = &handle->next_in_pool;
    }
    return found;
}

static struct handle *find_to_share(const struct pool *pool, enum use use)
{
    struct handle *handle = pool->handles;

    while (use == USE_CALL && handle && handle->is_calling)
        handle = handle->next_in_pool;
    return handle;
}

static bool should_open(const struct pool *pool, enum use use)
{
    return !pool->handles ||
           (use != USE_GLANCE && pool->count < MOST_HANDLES && monotonic_ns() >= pool->next_try);
}

/* False after raising. A failure to open is an error only with no other handle to make do with. */
static bool open_another(struct pool *pool)
{
    emberq_options options = {.size = sizeof options,
                              .daemon_timeout_ns = pool->handles ? SPARE_PATIENCE_NS : 0,
                              .flags = EMBERQ_NO_CREATE};
    int result = pool_open(pool, &options);

    if (result == RAISED || (result < 0 && !pool->handles && !pool->is_closed))
        return refuse(AS_OTHER, result);
    if (result < 0)
        pool->next_try = monotonic_ns() + SPARE_PAUSE_NS;
    return heed_signals();
}

struct handle *pool_claim(struct pool *pool, enum use use)
{
    while (!pool->is_closed) {
        struct handle *handle = find_undisturbed(pool, use);

        if (!handle && !should_open(pool, use) && !(handle = find_to_share(pool, use)))
            return NULL;
        if (handle && !handle->moving) {
            handle_claim(handle);
            return handle;
        }
        if (handle)
            nap(MOVE_NAP_NS);
        else if (!open_another(pool))
            return NULL;
    }
    pool_raise_closed(pool);
    return NULL;
}

struct handle *pool_claim_again(struct pool *pool, struct handle *handle)
{
    while (handle_is_moving(handle))
        nap(MOVE_NAP_NS);
    if (pool->is_closed) {
        pool_raise_closed(pool);
    } else if (!handle_is_open(handle)) {
        raise_inherited();
    } else {
        handle_claim(handle);
        return handle;
    }
    return NULL;
}

struct handle *pool_find_held(const struct pool *pool)
{
    uint64_t thread = this_thread();

    for (struct handle *handle = pool->handles; handle; handle = handle->next_in_pool)
        for (const struct lease *lease = handle->leases; lease; lease = lease->next)
            if (lease->thread == thread && handle_is_open(handle) && !handle->moving)
                return handle;
    return NULL;
}
