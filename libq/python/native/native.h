/*
 * emberq._native: the part of the binding that has to be whole or not at all.
 *
 * Python may run a signal handler, a finalizer or another thread between any two of its own steps,
 * and they may call anything. So everything that points into libemberq lives here, guarded by the
 * GIL, and is in order whenever this code runs Python or lets the GIL go.
 *
 *   pool ──▶ handle ◀── lease ◀── view        a held message, and what reads it in place
 *                   ◀── reservation           room that is being written in place
 *                   ◀── request               a call that awaits its reply
 */
#pragma once

#include <patchlevel.h>
#include <pyconfig.h>

/* Buffers joined the stable ABI in 3.11, as they had been since 3.9, so this runs there too. */
#if PY_VERSION_HEX >= 0x030B0000 && !defined(Py_GIL_DISABLED)
#define Py_LIMITED_API 0x030B0000
#endif

#include <Python.h>

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <emberq/detail/backend.h>
#include <emberq/emberq.h>

#include "common/clock.h"

/* The calls of the libemberq that the package has chosen, though the process may have another. */
#define LIBRARY_CALLS(X)                                                                           \
    X(abort)                                                                                       \
    X(acquire_batch)                                                                               \
    X(call)                                                                                        \
    X(close)                                                                                       \
    X(commit)                                                                                      \
    X(error)                                                                                       \
    X(fd)                                                                                          \
    X(get_info)                                                                                    \
    X(host_map)                                                                                    \
    X(host_unmap)                                                                                  \
    X(interrupt)                                                                                   \
    X(keep)                                                                                        \
    X(log_read)                                                                                    \
    X(log_reader_close)                                                                            \
    X(log_reader_open)                                                                             \
    X(open)                                                                                        \
    X(peek)                                                                                        \
    X(pop)                                                                                         \
    X(pop_records)                                                                                 \
    X(push)                                                                                        \
    X(push_records)                                                                                \
    X(reply)                                                                                       \
    X(reserve)                                                                                     \
    X(resume_call)                                                                                 \
    X(seal)                                                                                        \
    X(settle)                                                                                      \
    X(wait_empty)

#define LIBRARY_FIELD(name) __typeof__(emberq_##name) *(name);

extern struct library {
    LIBRARY_CALLS(LIBRARY_FIELD)
} library;

extern struct types {
    PyTypeObject *lease;
    PyTypeObject *view;
    PyTypeObject *reservation;
    PyTypeObject *request;
} types;

extern PyType_Spec pool_spec, lease_spec, view_spec, reservation_spec, request_spec,
    log_reader_spec, runtime_spec;

/* A copy of more bytes than this is worth letting the GIL go for. */
#define LONG_COPY (256 << 10)

/* A result beside the library's: an exception is set. */
#define RAISED INT_MIN

/* The same errno means different things to a push, a take, a call and the rest. */
#define AS_PUSH "push_error"
#define AS_TAKE "take_error"
#define AS_CALL "call_error"
#define AS_OTHER "error"

/* Raises what that function of emberq._errors returns, and returns NULL. It runs Python. */
PyObject *raise_made_by(const char *function, int64_t number, const char *text);

/* The same for a negative result, and the library's sentence. */
PyObject *raise_result(const char *as, int result);

/* The same for a function that returns false after raising. */
static inline bool refuse(const char *as, int result)
{
    raise_result(as, result);
    return false;
}

static inline PyObject *raise_plainly(PyObject *kind, const char *sentence)
{
    PyErr_SetString(kind, sentence);
    return NULL;
}

/* Py_RETURN_NONE of some later headers counts no reference, which earlier Pythons need. */
static inline PyObject *none(void)
{
    Py_INCREF(Py_None);
    return Py_None;
}

static inline PyObject *none_unless(const char *as, int result)
{
    return result < 0 ? raise_result(as, result) : none();
}

static inline void nap(int64_t nanoseconds)
{
    PyThreadState *thread = PyEval_SaveThread();

    nap_until(monotonic_ns() + nanoseconds);
    PyEval_RestoreThread(thread);
}

/* For the timed waits that every C library has. */
static inline struct timespec realtime_in(int64_t nanoseconds)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    nanoseconds += now.tv_nsec;
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

/* Zeroed. None of these types is known to the garbage collector, so this never runs it. */
static inline void *object_new(PyTypeObject *type)
{
    return PyType_GenericAlloc(type, 0);
}

static inline void object_free(void *object)
{
    PyTypeObject *type = Py_TYPE((PyObject *)object);

    PyObject_Free(object);
    Py_DECREF((PyObject *)type);
}
