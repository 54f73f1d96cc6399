/*
 * A port's table of callbacks. No Python runs in them, so no signal handler can raise or fork while
 * a port is half open or half closed.
 */
#include "native.h"

#include "vendor.h"

struct runtime {
    PyObject ob_base;
    emberq_runtime table;
    struct vendor vendor;
};

/* Not Python's memory, which would go with a Port that is dropped while its kernels run. */
static const char *host_allocate(void *Py_UNUSED(context), int device, size_t size,
                                 uint64_t *address)
{
    if (device > 0)
        return "the host back end has only device 0";
    *address = (uint64_t)calloc(1, size);
    return *address ? NULL : "out of memory";
}

static void host_release(void *Py_UNUSED(context), uint64_t address)
{
    free((void *)address);
}

static const char *host_map(void *Py_UNUSED(context), int Py_UNUSED(device), void *memory,
                            size_t size, uint64_t *address)
{
    *address = (uint64_t)memory;
    return library.host_map(memory, size);
}

static void host_unmap(void *Py_UNUSED(context), void *memory)
{
    library.host_unmap(memory);
}

static const char *host_download(void *Py_UNUSED(context), uint64_t address, void *to, size_t size)
{
    memcpy(to, (const void *)address, size);
    return NULL;
}

static const emberq_runtime host_callbacks = {.allocate = host_allocate,
                                              .release = host_release,
                                              .map = host_map,
                                              .unmap = host_unmap,
                                              .download = host_download};

static PyObject *make(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    const char *kind;
    unsigned long loaded = 0;
    struct vendor vendor = {0};

    if (!PyArg_ParseTuple(arguments, "s|k", &kind, &loaded))
        return NULL;

    bool is_host = strcmp(kind, "host") == 0;
    const char *failure =
        is_host ? NULL : vendor_find(&vendor, (void *)loaded, strcmp(kind, "hip") == 0);
    struct runtime *runtime = failure ? NULL : object_new(type);

    if (!runtime)
        return failure ? raise_plainly(PyExc_OSError, failure) : NULL;
    runtime->vendor = vendor;
    runtime->table = is_host ? host_callbacks : vendor_callbacks;
    runtime->table.size = sizeof runtime->table;
    runtime->table.layout = EMBERQ_LAYOUT_VERSION;
    runtime->table.context = &runtime->vendor;
    return &runtime->ob_base;
}

static PyObject *method_table(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromVoidPtr(&((struct runtime *)self)->table);
}

static PyMethodDef methods[] = {
    {"table", method_table, METH_NOARGS, NULL},
    {0},
};

PyType_Spec runtime_spec = {"emberq._native.Runtime", sizeof(struct runtime), 0, Py_TPFLAGS_DEFAULT,
                            (PyType_Slot[]){{Py_tp_new, make}, {Py_tp_methods, methods}, {0}}};
