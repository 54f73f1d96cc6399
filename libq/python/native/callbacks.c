/*
 * A port's table of callbacks, which lead to a Runtime in Python.
 *
 * A signal handler can raise at a callback's very first step, where ctypes would give the library
 * a made-up result. Here that is a failure, and the exception waits until the library has returned.
 */
#include "native.h"

#include <stdio.h>

#include <emberq/port.h>

struct callbacks {
    PyObject ob_base;
    emberq_runtime table;
    PyObject *call; /* Runtime.call */
    struct {
        PyObject *type, *value, *traceback;
    } raised;
    char failure[256];
};

static void put_exception_by(struct callbacks *callbacks)
{
    if (!callbacks->raised.type)
        PyErr_Fetch(&callbacks->raised.type, &callbacks->raised.value,
                    &callbacks->raised.traceback);
    PyErr_Clear();
}

/* `format` covers the step, the device and its words. Returns NULL, or why the step has failed. */
static const char *run(struct callbacks *callbacks, const char *format, const char *step,
                       int device, const uint64_t words[3], uint64_t *address)
{
    PyGILState_STATE state = PyGILState_Ensure();

    /* For a signal from while the library was busy, which need not cut this step short. */
    if (PyErr_CheckSignals())
        put_exception_by(callbacks);

    PyObject *result =
        PyObject_CallFunction(callbacks->call, format, step, device, words[0], words[1], words[2]);
    const char *failure = "interrupted";

    if (!result || !PyArg_ParseTuple(result, "kz", address ? address : &(uint64_t){0}, &failure))
        put_exception_by(callbacks);
    if (failure)
        snprintf(callbacks->failure, sizeof callbacks->failure, "%s", failure);
    Py_XDECREF(result);
    PyGILState_Release(state);
    return failure ? callbacks->failure : NULL;
}

static const char *allocate(void *context, int device, size_t size, uint64_t *address)
{
    return run(context, "sik", "allocate", device, (uint64_t[3]){size}, address);
}

static void release(void *context, uint64_t address)
{
    run(context, "sik", "release", -1, (uint64_t[3]){address}, NULL);
}

static const char *map(void *context, int device, void *memory, size_t size, uint64_t *address)
{
    return run(context, "sikk", "map", device, (uint64_t[3]){(uint64_t)memory, size}, address);
}

static void unmap(void *context, void *memory)
{
    run(context, "sik", "unmap", -1, (uint64_t[3]){(uint64_t)memory}, NULL);
}

static const char *download(void *context, uint64_t address, void *to, size_t size)
{
    return run(context, "sikkk", "download", -1, (uint64_t[3]){address, (uint64_t)to, size}, NULL);
}

static PyObject *make(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *call;
    struct callbacks *callbacks = PyArg_ParseTuple(arguments, "O", &call) ? object_new(type) : NULL;

    if (!callbacks)
        return NULL;
    Py_INCREF(callbacks->call = call);
    callbacks->table = (emberq_runtime){sizeof(emberq_runtime),
                                        EMBERQ_LAYOUT_VERSION,
                                        callbacks,
                                        allocate,
                                        release,
                                        map,
                                        unmap,
                                        download};
    return &callbacks->ob_base;
}

static PyObject *method_table(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromVoidPtr(&((struct callbacks *)self)->table);
}

static PyObject *method_reraise(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct callbacks *callbacks = (struct callbacks *)self;
    __typeof__(callbacks->raised) raised = callbacks->raised;

    if (!raised.type)
        return none();
    memset(&callbacks->raised, 0, sizeof raised);
    PyErr_Restore(raised.type, raised.value, raised.traceback);
    return NULL;
}

static void drop(PyObject *self)
{
    struct callbacks *callbacks = (struct callbacks *)self;

    Py_DECREF(callbacks->call);
    Py_XDECREF(callbacks->raised.type);
    Py_XDECREF(callbacks->raised.value);
    Py_XDECREF(callbacks->raised.traceback);
    object_free(self);
}

static PyMethodDef methods[] = {
    {"table", method_table, METH_NOARGS, NULL},
    {"reraise", method_reraise, METH_NOARGS, NULL},
    {0},
};

PyType_Spec callbacks_spec = {
    "emberq._native.Callbacks", sizeof(struct callbacks), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, make}, {Py_tp_dealloc, drop}, {Py_tp_methods, methods}, {0}}};
