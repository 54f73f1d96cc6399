/* The module, and its ties to the library and to the package. */
#include "native.h"

#include <dlfcn.h>

#include "fork.h"
#include "handle.h"

struct library library;
struct types types;

static PyObject *errors; /* emberq._errors */

PyObject *raise_made_by(const char *function, int64_t number, const char *text)
{
    PyObject *error = PyObject_CallMethod(errors, function, "Ly", (long long)number, text);

    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *raise_result(const char *as, int result)
{
    return result == RAISED ? NULL : raise_made_by(as, result, library.error());
}

static PyObject *bind(PyObject *Py_UNUSED(module), PyObject *loaded)
{
    void *object = PyLong_AsVoidPtr(loaded);

    if (!object)
        return NULL;

#define FIND(name)                                                                                 \
    if (!(library.name = dlsym(object, "emberq_" #name)))                                          \
        return raise_plainly(PyExc_ImportError, dlerror());

    LIBRARY_CALLS(FIND)
    return none();
}

static PyObject *before_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    fork_expect();
    return none();
}

static PyObject *after_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    handles_close_inherited();
    return none();
}

static PyObject *before_exit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    handles_close_at_exit();
    return none();
}

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyErr_Occurred() ? NULL : PyType_FromSpec(spec);

    if (type)
        PyObject_SetAttrString(module, strrchr(spec->name, '.') + 1, type);
    return (PyTypeObject *)type;
}

__attribute__((visibility("default"))) PyObject *PyInit__native(void);

PyObject *PyInit__native(void)
{
    static PyMethodDef functions[] = {
        {"bind", bind, METH_O, NULL},
        {"before_fork", before_fork, METH_NOARGS, NULL},
        {"after_fork", after_fork, METH_NOARGS, NULL},
        {"before_exit", before_exit, METH_NOARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "emberq._native",
                                     .m_size = -1, .m_methods = functions};

    errors = PyImport_ImportModule("emberq._errors");

    PyObject *module = errors ? PyModule_Create(&definition) : NULL;

    if (!module)
        return NULL;
    add_type(module, &pool_spec);
    add_type(module, &log_reader_spec);
    add_type(module, &runtime_spec);
    types.lease = add_type(module, &lease_spec);
    types.view = add_type(module, &view_spec);
    types.reservation = add_type(module, &reservation_spec);
    types.request = add_type(module, &request_spec);
    if (PyErr_Occurred()) {
        Py_DECREF(module);
        return NULL;
    }
    fork_watch();
    Py_AtExit(handles_close_at_exit);
    return module;
}
