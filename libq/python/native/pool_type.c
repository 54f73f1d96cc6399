/* A Pool as Python sees it, and its methods that move no message. */
#include "call.h"

#include <fcntl.h>

#include "methods.h"

static PyObject *make(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *name, *dir;
    unsigned long long id;
    struct pool *pool =
        PyArg_ParseTuple(arguments, "SSK", &name, &dir, &id) ? object_new(type) : NULL;

    if (!pool)
        return NULL;
    Py_INCREF(pool->name = name);
    Py_INCREF(pool->dir = dir);
    pool->id = id;
    return &pool->ob_base;
}

static void drop(PyObject *self)
{
    struct pool *pool = (struct pool *)self;

    pool_close(pool);
    Py_DECREF(pool->name);
    Py_DECREF(pool->dir);
    object_free(self);
}

static PyObject *method_open(PyObject *self, PyObject *arguments)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    if (!PyArg_ParseTuple(arguments, "Ikk", &options.flags, &options.ring_size,
                          &options.max_message))
        return NULL;
    return none_unless(AS_OTHER, pool_open((struct pool *)self, &options));
}

static PyObject *method_close(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    pool_close((struct pool *)self);
    return none();
}

static PyObject *method_is_closed(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(((struct pool *)self)->is_closed);
}

static PyObject *method_place(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct pool *pool = (struct pool *)self;

    return Py_BuildValue("OOK", pool->name, pool->dir, (unsigned long long)pool->id);
}

static int glance(PyObject *self, int (*attempt)(emberq *, void *, int64_t), void *context)
{
    return call_run((struct pool *)self, &(struct call){attempt, context, .use = USE_GLANCE},
                    AT_ONCE);
}

static int attempt_seal(emberq *queue, void *Py_UNUSED(context), int64_t Py_UNUSED(timeout_ns))
{
    return library.seal(queue);
}

static PyObject *method_seal(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return none_unless(AS_OTHER, glance(self, attempt_seal, NULL));
}

static int attempt_record_type(emberq *queue, void *context, int64_t Py_UNUSED(timeout_ns))
{
    PyObject **text = context;
    emberq_info info = {.size = sizeof info};
    int result = library.get_info(queue, &info);

    if (result == 0)
        *text = info.record_type ? PyBytes_FromString(info.record_type) : none();
    return result;
}

static PyObject *method_record_type(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    PyObject *text = NULL;
    int result = glance(self, attempt_record_type, &text);

    return result < 0 ? raise_result(AS_OTHER, result) : text;
}

static PyObject *method_takes_calls(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct pool *pool = (struct pool *)self;
    struct handle *handle = pool_claim(pool, USE_GLANCE);

    if (!handle)
        return NULL;
    handle_unclaim(handle);
    return PyBool_FromLong(pool->takes_calls);
}

struct peek {
    PyObject *list;
    Py_ssize_t left;
};

static int note_message(void *context, const emberq_message *message)
{
    struct peek *peek = context;

    if (peek->left-- <= 0)
        return 1;

    PyObject *bytes = PyBytes_FromStringAndSize(message->data, (Py_ssize_t)message->size);
    int result = bytes && PyList_Append(peek->list, bytes) == 0 ? 0 : RAISED;

    Py_XDECREF(bytes);
    return result;
}

static int attempt_peek(emberq *queue, void *peek, int64_t Py_UNUSED(timeout_ns))
{
    return library.peek(queue, note_message, peek);
}

static PyObject *method_peek(PyObject *self, PyObject *most)
{
    struct peek peek;

    if (!PyArg_Parse(most, "n", &peek.left) || !(peek.list = PyList_New(0)))
        return NULL;

    int result = glance(self, attempt_peek, &peek);

    if (result >= 0)
        return peek.list;
    Py_DECREF(peek.list);
    return raise_result(AS_OTHER, result);
}

static int attempt_join(emberq *queue, void *Py_UNUSED(context), int64_t timeout_ns)
{
    return library.wait_empty(queue, timeout_ns);
}

static PyObject *method_join(PyObject *self, PyObject *timeout)
{
    struct call call = {attempt_join, .use = USE_WAIT};
    int64_t deadline;

    if (!to_deadline(timeout, &deadline))
        return NULL;
    return none_unless(AS_OTHER, call_run((struct pool *)self, &call, deadline));
}

static bool watch(struct pool *pool)
{
    if (pool->watched && handle_is_open(pool->watched))
        return true;

    struct handle *handle = pool_claim(pool, USE_GLANCE);
    int result = handle ? 0 : RAISED;

    if (handle && !pool->watched) { /* unless another thread has come first */
        result = pool->fd = library.fd(handle_lock(handle));
        handle_unlock(handle);
        pool->watched = result < 0 ? NULL : handle;
    }
    if (handle)
        handle_unclaim(handle);
    return result >= 0 || refuse(AS_OTHER, result);
}

static PyObject *method_fileno(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct pool *pool = (struct pool *)self;

    return watch(pool) ? PyLong_FromLong(pool->fd) : NULL;
}

/* In one step, since another thread may close the queue's own at any time. */
static PyObject *method_dup_fileno(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct pool *pool = (struct pool *)self;

    if (!watch(pool))
        return NULL;

    int fd = fcntl(pool->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    return fd < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(fd);
}

static PyMethodDef methods[] = {
    {"open", method_open, METH_VARARGS, NULL},
    {"close", method_close, METH_NOARGS, NULL},
    {"is_closed", method_is_closed, METH_NOARGS, NULL},
    {"place", method_place, METH_NOARGS, NULL},
    {"push", method_push, METH_VARARGS, NULL},
    {"push_joined", method_push_joined, METH_VARARGS, NULL},
    {"push_records", method_push_records, METH_VARARGS, NULL},
    {"reserve", method_reserve, METH_VARARGS, NULL},
    {"seal", method_seal, METH_NOARGS, NULL},
    {"pop", method_pop, METH_O, NULL},
    {"pop_many", method_pop_many, METH_VARARGS, NULL},
    {"pop_records", method_pop_records, METH_VARARGS, NULL},
    {"acquire", method_acquire, METH_O, NULL},
    {"request", method_request, METH_VARARGS, NULL},
    {"peek", method_peek, METH_O, NULL},
    {"join", method_join, METH_O, NULL},
    {"record_type", method_record_type, METH_NOARGS, NULL},
    {"takes_calls", method_takes_calls, METH_NOARGS, NULL},
    {"fileno", method_fileno, METH_NOARGS, NULL},
    {"dup_fileno", method_dup_fileno, METH_NOARGS, NULL},
    {0},
};

PyType_Spec pool_spec = {
    "emberq._native.Pool", sizeof(struct pool), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, make}, {Py_tp_dealloc, drop}, {Py_tp_methods, methods}, {0}}};
