/*
 * The methods that take messages out. A wait, or a long copy into bytes, ends with the messages
 * only held. Signal handlers run next, so that a Ctrl-C from that time loses nothing.
 */
#include "call.h"
#include "lease.h"
#include "methods.h"
#include "records.h"

#define SHORT_MESSAGE 4096
#define LARGEST_BATCH 65536

struct haul {
    emberq_message *messages;
    size_t count;
    struct handle *handle;
};

static int attempt_acquire(emberq *queue, void *context, int64_t timeout_ns)
{
    struct haul *haul = context;

    return library.acquire_batch(queue, haul->messages, haul->count, timeout_ns);
}

/* Holds up to `count` messages, and claims their handle. False after raising. */
static bool haul_in(struct pool *pool, struct haul *haul, int64_t deadline)
{
    struct call call = {attempt_acquire, haul, USE_TAKE, .keeps_claim = true};
    int result = call_run(pool, &call, deadline);

    if (result < 0)
        return refuse(AS_TAKE, result);
    haul->count = result;
    haul->handle = call.handle;
    return true;
}

/* Whether the caller is still there to be given them. False after raising. */
static bool is_still_wanted(const struct pool *pool, const struct haul *haul)
{
    if (!call_heed_signals_holding())
        return false;
    if (!handle_is_open(haul->handle))
        raise_inherited();
    else if (pool->is_closed)
        pool_raise_closed(pool);
    return !PyErr_Occurred();
}

static int let_go(const struct haul *haul, int verdict)
{
    int result = handle_is_open(haul->handle)
                     ? handle_settle(haul->handle, haul->messages, haul->count, verdict)
                     : 0;

    handle_unclaim(haul->handle);
    return result;
}

/* Acknowledges the messages and returns their `copy`; or hands them back, and returns NULL. */
static PyObject *deliver(const struct pool *pool, const struct haul *haul, PyObject *copy)
{
    bool is_wanted = copy && is_still_wanted(pool, haul);
    int result = let_go(haul, is_wanted ? EMBERQ_ACK : EMBERQ_UNREAD);

    if (is_wanted && result == 0)
        return copy;
    Py_XDECREF(copy);
    return is_wanted ? raise_result(AS_OTHER, result) : NULL;
}

PyObject *method_acquire(PyObject *self, PyObject *timeout)
{
    struct pool *pool = (struct pool *)self;
    struct haul haul = {&(emberq_message){0}, 1, NULL};
    int64_t deadline;

    if (!to_deadline(timeout, &deadline) || !haul_in(pool, &haul, deadline))
        return NULL;

    PyObject *lease = is_still_wanted(pool, &haul) ? lease_new(haul.handle, haul.messages) : NULL;

    if (!lease)
        let_go(&haul, EMBERQ_UNREAD);
    return lease;
}

struct short_message {
    size_t size;
    char bytes[SHORT_MESSAGE];
};

static int attempt_pop(emberq *queue, void *context, int64_t timeout_ns)
{
    struct short_message *message = context;

    return library.pop(queue, message->bytes, sizeof message->bytes, &message->size, timeout_ns);
}

PyObject *method_pop(PyObject *self, PyObject *timeout)
{
    struct pool *pool = (struct pool *)self;
    struct short_message message;
    int64_t deadline;

    if (!to_deadline(timeout, &deadline))
        return NULL;

    int result = call_run(pool, &(struct call){attempt_pop, &message, .use = USE_TAKE}, AT_ONCE);

    if (result == 0)
        return PyBytes_FromStringAndSize(message.bytes, (Py_ssize_t)message.size);
    if (result != -EMSGSIZE && (result != -ETIMEDOUT || deadline == AT_ONCE))
        return raise_result(AS_TAKE, result);

    struct haul haul = {&(emberq_message){0}, 1, NULL};

    if (!haul_in(pool, &haul, deadline))
        return NULL;
    return deliver(pool, &haul, handle_copy(haul.handle, haul.messages));
}

static bool copy_all(PyObject *list, const struct haul *haul)
{
    bool went_well = true;

    for (size_t i = 0; went_well && i < haul->count; i++) {
        PyObject *bytes = handle_copy(haul->handle, &haul->messages[i]);

        went_well = bytes && PyList_Append(list, bytes) == 0;
        Py_XDECREF(bytes);
    }
    return went_well;
}

PyObject *method_pop_many(PyObject *self, PyObject *arguments)
{
    struct pool *pool = (struct pool *)self;
    Py_ssize_t most;
    int64_t deadline;

    if (!PyArg_ParseTuple(arguments, "nO&", &most, to_deadline, &deadline))
        return NULL;
    if (most <= 0)
        return most ? PyErr_Format(PyExc_ValueError, "n must be 0 or more, not %zd", most)
                    : PyList_New(0);

    struct haul haul = {.count = most < LARGEST_BATCH ? most : LARGEST_BATCH};

    haul.messages = PyMem_Malloc(haul.count * sizeof *haul.messages);

    /* First, since making a list can run the garbage collector. */
    PyObject *list = haul.messages ? PyList_New(0) : PyErr_NoMemory();

    if (list && haul_in(pool, &haul, deadline)) {
        if (!copy_all(list, &haul))
            Py_CLEAR(list);
        list = deliver(pool, &haul, list);
    } else {
        Py_CLEAR(list);
    }
    PyMem_Free(haul.messages);
    return list;
}

static int attempt_pop_records(emberq *queue, void *context, int64_t timeout_ns)
{
    const struct records *records = context;

    return library.pop_records(queue, records->next, records->size, records->count, timeout_ns);
}

static bool await_message(struct pool *pool, int64_t deadline)
{
    struct haul haul = {&(emberq_message){0}, 1, NULL};

    if (!haul_in(pool, &haul, deadline))
        return false;
    let_go(&haul, EMBERQ_UNREAD);
    return heed_signals();
}

static PyObject *fill(struct pool *pool, struct records *records, int64_t deadline)
{
    struct call call = {attempt_pop_records, records, USE_TAKE,
                        .is_long = records->buffer.len > LONG_COPY};
    int result;

    while ((result = call_run(pool, &call, AT_ONCE)) == -ETIMEDOUT && deadline != AT_ONCE)
        if (!await_message(pool, deadline))
            return NULL;
    return result < 0 ? raise_result(AS_TAKE, result) : PyLong_FromLong(result);
}

PyObject *method_pop_records(PyObject *self, PyObject *arguments)
{
    PyObject *object, *size;
    struct records records;
    int64_t deadline;

    if (!PyArg_ParseTuple(arguments, "OOO&", &object, &size, to_deadline, &deadline) ||
        !records_of(&records, object, size, PyBUF_WRITABLE))
        return NULL;

    PyObject *count = fill((struct pool *)self, &records, deadline);

    PyBuffer_Release(&records.buffer);
    return count;
}
