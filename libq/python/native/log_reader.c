/* A log's reader. It never waits, and so keeps the GIL. */
#include "native.h"

struct log_reader {
    PyObject ob_base;
    emberq_log_reader *reader; /* NULL once it is closed */
};

static PyObject *make(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    emberq_options options = EMBERQ_OPTIONS_INIT;
    emberq_log_reader *reader;
    const char *name;
    int follow;

    if (!PyArg_ParseTuple(arguments, "yyIp", &name, &options.dir, &options.flags, &follow))
        return NULL;
    options.dir = *options.dir ? options.dir : NULL;

    PyThreadState *thread = PyEval_SaveThread();
    int result = library.log_reader_open(&reader, name, follow, &options);

    PyEval_RestoreThread(thread);
    if (result < 0)
        return raise_result(AS_OTHER, result);

    struct log_reader *log = object_new(type);

    if (log)
        log->reader = reader;
    else
        library.log_reader_close(reader);
    return (PyObject *)log;
}

static PyObject *method_close(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct log_reader *log = (struct log_reader *)self;

    library.log_reader_close(log->reader);
    log->reader = NULL;
    return none();
}

static void drop(PyObject *self)
{
    library.log_reader_close(((struct log_reader *)self)->reader);
    object_free(self);
}

static PyObject *method_read(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    emberq_log_reader *reader = ((struct log_reader *)self)->reader;
    const emberq_log_record *lent;

    if (!reader)
        return raise_plainly(PyExc_ValueError, "the log is closed");

    int result = library.log_read(reader, &lent, 0);

    if (result < 0)
        return result == -EAGAIN ? none() : raise_result(AS_TAKE, result);

    /* All is copied before the tuple is made, since that can run a finalizer. */
    emberq_log_record record = *lent;
    PyObject *command = PyBytes_FromString(record.command);
    PyObject *file = PyBytes_FromString(record.file);
    PyObject *text = PyBytes_FromStringAndSize(record.text, (Py_ssize_t)record.text_size);

    return Py_BuildValue("INNN(kikklII)", record.event, text, file, command, record.run, record.pid,
                         record.missed, record.time_ns, record.block, record.thread, record.line);
}

static PyMethodDef methods[] = {
    {"read", method_read, METH_NOARGS, NULL},
    {"close", method_close, METH_NOARGS, NULL},
    {0},
};

PyType_Spec log_reader_spec = {
    "emberq._native.LogReader", sizeof(struct log_reader), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, make}, {Py_tp_dealloc, drop}, {Py_tp_methods, methods}, {0}}};
