/* The methods of a Pool that move messages. emberq/_native.pyi has their arguments. */
#pragma once

#include "native.h"

PyObject *method_push(PyObject *self, PyObject *arguments);
PyObject *method_push_joined(PyObject *self, PyObject *arguments);
PyObject *method_push_records(PyObject *self, PyObject *arguments);
PyObject *method_reserve(PyObject *self, PyObject *arguments);

PyObject *method_pop(PyObject *self, PyObject *timeout);
PyObject *method_pop_many(PyObject *self, PyObject *arguments);
PyObject *method_pop_records(PyObject *self, PyObject *arguments);
PyObject *method_acquire(PyObject *self, PyObject *timeout);

PyObject *method_request(PyObject *self, PyObject *arguments);
