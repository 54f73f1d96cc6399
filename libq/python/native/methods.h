/* The methods of a Pool that move messages. emberq/_native.pyi has their arguments. */
#pragma once

#include "native.h"

PyObject *method_push(PyObject *pool, PyObject *arguments);
PyObject *method_push_joined(PyObject *pool, PyObject *arguments);
PyObject *method_push_records(PyObject *pool, PyObject *arguments);
PyObject *method_reserve(PyObject *pool, PyObject *arguments);

PyObject *method_pop(PyObject *pool, PyObject *timeout);
PyObject *method_pop_many(PyObject *pool, PyObject *arguments);
PyObject *method_pop_records(PyObject *pool, PyObject *arguments);
PyObject *method_acquire(PyObject *pool, PyObject *timeout);
