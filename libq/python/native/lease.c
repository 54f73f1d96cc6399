#include "lease.h"

/*
 * What memoryviews and arrays are made from. It pins its lease for as long as it lives, because
 * numpy.ndarray(buffer=...) gives a buffer back at once, and keeps only the object behind it.
 */
struct view {
    PyObject ob_base;
    struct lease *lease;
};

PyObject *lease_new(struct handle *handle, const emberq_message *message)
{
    struct lease *lease = object_new(types.lease);

    if (!lease)
        return NULL;
    lease->handle = handle;
    lease->message = *message;
    lease->thread = this_thread();
    lease->next = handle->leases;
    lease->link = &handle->leases;
    if (lease->next)
        lease->next->link = &lease->next;
    handle->leases = lease;
    return &lease->ob_base;
}

static void end(struct lease *lease)
{
    *lease->link = lease->next;
    if (lease->next)
        lease->next->link = lease->link;
    handle_unclaim(lease->handle);
    lease->handle = NULL;
}

void lease_give_up(struct lease *lease)
{
    lease->is_given_up = true;
    if (!lease->handle || lease->pins)
        return;
    lease->is_inherited = !handle_is_open(lease->handle);
    if (!lease->is_inherited && !lease->is_settled)
        handle_settle(lease->handle, &lease->message, 1, EMBERQ_NACK);
    end(lease);
}

static void pin(struct lease *lease)
{
    lease->pins++;
    lease->handle->pins++;
}

static void unpin(struct lease *lease)
{
    lease->pins--;
    lease->handle->pins--;
    if (lease->is_given_up)
        lease_give_up(lease);
}

/* NULL if it can be read. It waits for any keep() in its handle, with the GIL let go. */
static const char *why_not_held(struct lease *lease)
{
    while (lease->handle && handle_is_moving(lease->handle))
        nap(MOVE_NAP_NS);
    if (lease->is_settled)
        return "this message has been settled already";
    if (lease->handle ? !handle_is_open(lease->handle) : lease->is_inherited)
        return "this message belongs to the process that acquired it";
    if (lease->is_given_up || !lease->handle)
        return "this message has been handed back, since its Queue was closed, its `with` block "
               "raised or its loop was left";
    return NULL;
}

static bool can_be_read(struct lease *lease)
{
    const char *reason = why_not_held(lease);

    if (reason)
        PyErr_SetString(PyExc_ValueError, reason);
    return !reason;
}

static bool can_be_let_go(struct lease *lease)
{
    if (!can_be_read(lease))
        return false;
    if (lease->pins)
        PyErr_SetString(PyExc_BufferError,
                        "a view or an array of this message is still alive, so it "
                        "stays held; `del` that first, or keep a copy instead");
    return !lease->pins;
}

static PyObject *settle(PyObject *self, PyObject *number)
{
    struct lease *lease = (struct lease *)self;
    int verdict;

    if (!PyArg_Parse(number, "i", &verdict) || !can_be_let_go(lease))
        return NULL;

    int result = handle_settle(lease->handle, &lease->message, 1, verdict);

    if (result == 0) {
        lease->is_settled = true;
        end(lease);
    }
    return none_unless(AS_OTHER, result);
}

static PyObject *give_up(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    lease_give_up((struct lease *)self);
    return none();
}

static PyObject *keep(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct lease *lease = (struct lease *)self;

    if (!can_be_let_go(lease))
        return NULL;
    pin(lease);
    lease->handle->moving = lease;

    emberq_message moved = lease->message;
    emberq *queue = handle_lock(lease->handle);
    PyThreadState *thread = PyEval_SaveThread();
    int result = library.keep(queue, &moved, 1);

    handle_unlock(lease->handle);
    PyEval_RestoreThread(thread);
    lease->message = moved;
    lease->handle->moving = NULL;
    unpin(lease);
    return none_unless(AS_OTHER, result);
}

/* A long one lets the GIL go, and meanwhile keeps others away as a move does. */
static int send_reply(struct lease *lease, const Py_buffer *data)
{
    struct handle *handle = lease->handle;

    pin(lease);
    handle->moving = lease;

    emberq *queue = handle_lock(handle);
    PyThreadState *thread = data->len > LONG_COPY ? PyEval_SaveThread() : NULL;
    int result = library.reply(queue, &lease->message, data->buf, data->len);

    handle_unlock(handle);
    if (thread)
        PyEval_RestoreThread(thread);
    handle->moving = NULL;
    lease->is_settled = result == 0;
    lease->is_given_up |= lease->is_settled; /* so it ends with this pin */
    unpin(lease);
    return result;
}

static PyObject *reply(PyObject *self, PyObject *object)
{
    struct lease *lease = (struct lease *)self;
    Py_buffer data;

    if (!PyArg_Parse(object, "y*", &data))
        return NULL;

    PyObject *result =
        can_be_let_go(lease) ? none_unless(AS_OTHER, send_reply(lease, &data)) : NULL;

    PyBuffer_Release(&data);
    return result;
}

static PyObject *copy(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct lease *lease = (struct lease *)self;

    if (!can_be_read(lease))
        return NULL;
    pin(lease);

    PyObject *bytes = handle_copy(lease->handle, &lease->message);

    unpin(lease);
    return bytes;
}

static PyObject *make_view(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct lease *lease = (struct lease *)self;
    struct view *view = can_be_read(lease) ? object_new(types.view) : NULL;

    if (!view)
        return NULL;
    Py_INCREF(self);
    view->lease = lease;
    pin(lease);
    return &view->ob_base;
}

static PyObject *deliveries(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromUnsignedLong(((struct lease *)self)->message.deliveries);
}

static PyObject *is_settled(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(((struct lease *)self)->is_settled);
}

static PyObject *is_held(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(((struct lease *)self)->handle != NULL);
}

static void lease_drop(PyObject *self)
{
    lease_give_up((struct lease *)self);
    object_free(self);
}

static PyMethodDef methods[] = {
    {"settle", settle, METH_O, NULL},
    {"give_up", give_up, METH_NOARGS, NULL},
    {"keep", keep, METH_NOARGS, NULL},
    {"reply", reply, METH_O, NULL},
    {"copy", copy, METH_NOARGS, NULL},
    {"view", make_view, METH_NOARGS, NULL},
    {"deliveries", deliveries, METH_NOARGS, NULL},
    {"is_settled", is_settled, METH_NOARGS, NULL},
    {"is_held", is_held, METH_NOARGS, NULL},
    {0},
};

PyType_Spec lease_spec = {
    "emberq._native.Lease", sizeof(struct lease), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_dealloc, lease_drop}, {Py_tp_methods, methods}, {0}}};

static int view_lend(PyObject *self, Py_buffer *buffer, int flags)
{
    const struct lease *lease = ((struct view *)self)->lease;
    emberq_message message = lease ? lease->message : (emberq_message){.data = ""};

    return PyBuffer_FillInfo(buffer, self, (void *)message.data, (Py_ssize_t)message.size, true,
                             flags);
}

static void view_drop(PyObject *self)
{
    struct lease *lease = ((struct view *)self)->lease;

    if (lease) {
        unpin(lease);
        Py_DECREF(&lease->ob_base);
    }
    object_free(self);
}

PyType_Spec view_spec = {
    "emberq._native.View", sizeof(struct view), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_dealloc, view_drop}, {Py_bf_getbuffer, view_lend}, {0}}};
