#include "reservation.h"

#include <sys/mman.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

static void abort_in(struct handle *handle)
{
    library.abort(handle_lock(handle));
    handle_unlock(handle);
}

/* From a length of 0, mremap makes a second mapping. */
static bool open_window(struct reservation *reservation, char *data, size_t size)
{
    struct pages pages = pages_around(data, size);
    char *start = mremap(pages.start, 0, pages.length, MREMAP_MAYMOVE);

    if (start == MAP_FAILED) {
        PyErr_SetFromErrno(PyExc_OSError);
        return false;
    }
    reservation->window = (struct pages){start, pages.length};
    reservation->data = start + (data - pages.start);
    reservation->size = size;

    /* Writes would fault a page at a time. Reads map many at once, and these are writable too. */
    madvise(start, pages.length, MADV_POPULATE_READ);
    return true;
}

PyObject *reservation_new(struct handle *handle, void *data, size_t size)
{
    struct reservation *reservation = object_new(types.reservation);

    if (!reservation || !open_window(reservation, data, size)) {
        Py_XDECREF((PyObject *)reservation);
        abort_in(handle);
        handle_unclaim(handle);
        return NULL;
    }
    reservation->handle = handle;
    handle->reservation = reservation;
    handle->pins++;
    return &reservation->ob_base;
}

static void blank(struct pages window)
{
    if (mmap(window.start, window.length, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        mprotect(window.start, window.length, PROT_NONE);
}

static void end(struct reservation *reservation)
{
    reservation->handle->reservation = NULL;
    reservation->handle->pins--;
    handle_unclaim(reservation->handle);
    reservation->handle = NULL;
}

void reservation_abort(struct reservation *reservation)
{
    if (!reservation->handle)
        return;
    if (handle_is_open(reservation->handle)) {
        blank(reservation->window);
        abort_in(reservation->handle);
    } else {
        reservation->window.length = 0; /* a forked child may have anything there */
    }
    end(reservation);
}

static PyObject *commit(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct reservation *reservation = (struct reservation *)self;
    struct handle *handle = reservation->handle;

    if (!handle)
        return raise_plainly(PyExc_ValueError, "nothing was pushed, since the Queue was closed");
    if (!handle_is_open(handle))
        return raise_plainly(PyExc_ValueError, "a reservation belongs to the process that made it");
    blank(reservation->window);

    int result = library.commit(handle_lock(handle), reservation->size);

    handle_unlock(handle);
    end(reservation);
    return none_unless(AS_OTHER, result);
}

static PyObject *give_up(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    reservation_abort((struct reservation *)self);
    return none();
}

static int lend(PyObject *self, Py_buffer *buffer, int flags)
{
    const struct reservation *reservation = (struct reservation *)self;

    return PyBuffer_FillInfo(buffer, self, reservation->data, (Py_ssize_t)reservation->size, false,
                             flags);
}

static void drop(PyObject *self)
{
    struct reservation *reservation = (struct reservation *)self;

    reservation_abort(reservation);
    if (reservation->window.length)
        munmap(reservation->window.start, reservation->window.length);
    object_free(self);
}

static PyMethodDef methods[] = {
    {"commit", commit, METH_NOARGS, NULL},
    {"abort", give_up, METH_NOARGS, NULL},
    {0},
};

PyType_Spec reservation_spec = {
    "emberq._native.Reservation", sizeof(struct reservation), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_dealloc, drop}, {Py_tp_methods, methods}, {Py_bf_getbuffer, lend}, {0}}};
