#include "records.h"

static bool divide_by_rows(struct records *records)
{
    const Py_buffer *buffer = &records->buffer;

    if (buffer->ndim == 1 && buffer->itemsize == 1) {
        PyErr_SetString(PyExc_TypeError,
                        "plain bytes have no records of their own; give record_size");
        return false;
    }
    records->count = buffer->ndim ? buffer->shape[0] : 1;
    records->size = records->count ? buffer->len / records->count : 0;
    return true;
}

static bool divide_by_size(struct records *records, PyObject *given)
{
    Py_ssize_t length = records->buffer.len;
    Py_ssize_t size;

    if (!PyArg_Parse(given, "n", &size))
        return false;
    if (size <= 0 || length % size) {
        PyErr_Format(PyExc_ValueError, "%zd bytes are not a whole number of records of %zd", length,
                     size);
        return false;
    }
    records->size = size;
    records->count = length / size;
    return true;
}

bool records_of(struct records *records, PyObject *object, PyObject *size, int flags)
{
    /* With no format, which NumPy cannot give for every dtype. */
    if (PyObject_GetBuffer(object, &records->buffer, PyBUF_ND | flags) < 0)
        return false;
    records->next = records->buffer.buf;
    if (size == Py_None ? divide_by_rows(records) : divide_by_size(records, size))
        return true;
    PyBuffer_Release(&records->buffer);
    return false;
}
