/* The methods that put messages in. */
#include "call.h"
#include "methods.h"
#include "records.h"
#include "reservation.h"

static int attempt_push(emberq *queue, void *context, int64_t timeout_ns)
{
    const Py_buffer *data = context;

    return library.push(queue, data->buf, data->len, timeout_ns);
}

PyObject *method_push(PyObject *self, PyObject *arguments)
{
    Py_buffer data;
    int64_t deadline;

    if (!PyArg_ParseTuple(arguments, "y*O&", &data, to_deadline, &deadline))
        return NULL;

    struct call call = {attempt_push, &data, USE_PUSH, .is_long = data.len > LONG_COPY};
    PyObject *result = none_unless(AS_PUSH, call_run((struct pool *)self, &call, deadline));

    PyBuffer_Release(&data);
    return result;
}

static int attempt_push_joined(emberq *queue, void *context, int64_t timeout_ns)
{
    const Py_buffer *parts = context;
    size_t size = parts[0].len + parts[1].len;
    void *room;
    int result = library.reserve(queue, &room, size, timeout_ns);

    if (result < 0)
        return result;
    memcpy(mempcpy(room, parts[0].buf, parts[0].len), parts[1].buf, parts[1].len);
    return library.commit(queue, size);
}

PyObject *method_push_joined(PyObject *self, PyObject *arguments)
{
    Py_buffer parts[2];
    int64_t deadline;

    if (!PyArg_ParseTuple(arguments, "y*y*O&", &parts[0], &parts[1], to_deadline, &deadline))
        return NULL;

    struct call call = {attempt_push_joined, parts, USE_PUSH, .is_long = parts[1].len > LONG_COPY};
    PyObject *result = none_unless(AS_PUSH, call_run((struct pool *)self, &call, deadline));

    PyBuffer_Release(&parts[0]);
    PyBuffer_Release(&parts[1]);
    return result;
}

static int attempt_push_records(emberq *queue, void *context, int64_t timeout_ns)
{
    const struct records *records = context;

    return library.push_records(queue, records->next, records->size, records->count, timeout_ns);
}

static PyObject *push_all(struct pool *pool, struct records *records, int64_t deadline)
{
    struct call call = {attempt_push_records, records, USE_PUSH,
                        .is_long = records->buffer.len > LONG_COPY};
    size_t done = 0;

    while (records->count) {
        int result = done && !heed_signals() ? RAISED : call_run(pool, &call, deadline);

        if (result == -ETIMEDOUT && done)
            break;
        if (result < 0)
            return raise_result(AS_PUSH, result);
        records->next += result * records->size;
        records->count -= result;
        done += result;
    }
    return PyLong_FromSize_t(done);
}

PyObject *method_push_records(PyObject *self, PyObject *arguments)
{
    PyObject *object, *size;
    struct records records;
    int64_t deadline;

    if (!PyArg_ParseTuple(arguments, "OOO&", &object, &size, to_deadline, &deadline) ||
        !records_of(&records, object, size, 0))
        return NULL;

    PyObject *count = push_all((struct pool *)self, &records, deadline);

    PyBuffer_Release(&records.buffer);
    return count;
}

struct room {
    Py_ssize_t size;
    void *data;
};

static int attempt_reserve(emberq *queue, void *context, int64_t timeout_ns)
{
    struct room *room = context;

    return library.reserve(queue, &room->data, room->size, timeout_ns);
}

PyObject *method_reserve(PyObject *self, PyObject *arguments)
{
    struct pool *pool = (struct pool *)self;
    struct room room;
    int64_t deadline;

    if (!PyArg_ParseTuple(arguments, "nO&", &room.size, to_deadline, &deadline))
        return NULL;
    if (room.size < 0)
        return PyErr_Format(PyExc_ValueError, "size must be 0 or more, not %zd", room.size);

    struct call call = {attempt_reserve, &room, USE_PUSH, .keeps_claim = true};
    int result = call_run(pool, &call, deadline);

    if (result < 0)
        return raise_result(AS_PUSH, result);

    PyObject *reservation = reservation_new(call.handle, room.data, room.size);

    if (reservation && pool->is_closed) {
        Py_CLEAR(reservation);
        pool_raise_closed(pool);
    }
    return reservation;
}
