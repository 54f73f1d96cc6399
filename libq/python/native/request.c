/*
 * One call on a call queue, from its request to its reply.
 *
 * A handle has one call in flight, so a request has a handle's inbox to itself until it ends. One
 * that finds none joins the pool's line, and is given the handle of a request that ends. If all
 * competed for that instead, a thread that calls in a loop would win every time.
 */
#include "call.h"

#include "errand.h"
#include "methods.h"

#define DEFAULT_ROOM (1 << 20)
#define LARGEST_ROOM (1 << 30)
#define NO_ROOM_GIVEN (-1)

struct request {
    PyObject ob_base;
    struct pool *pool; /* NULL once it has ended */
    Py_buffer data;
    Py_ssize_t room;
    struct call call; /* its `only` is claimed from its turn on */
    bool is_sent;
    int answer; /* 0, -EMSGSIZE or -ECONNABORTED */
    size_t reply_size;

    /* In the line */
    uint64_t thread;
    pid_t process;
    sem_t turn;
    struct request *next, **link;
};

static void join_line(struct request *request)
{
    struct request **link = &request->pool->line;

    while (*link)
        link = &(*link)->next;
    *link = request;
    request->link = link;
    request->thread = this_thread();
    request->process = getpid();
}

static void leave_line(struct request *request)
{
    if (!request->link)
        return;
    *request->link = request->next;
    if (request->next)
        request->next->link = request->link;
    request->link = NULL;
    request->next = NULL;
}

/* Takes over a claim. */
static void pass_on(struct pool *pool, struct handle *handle)
{
    while (pool->line && pool->line->process != getpid())
        leave_line(pool->line);

    struct request *next = pool->line;

    if (!next || handle->is_retired || !handle_is_open(handle)) {
        handle->is_calling = false;
        handle_unclaim(handle);
        return;
    }
    leave_line(next);
    if (handle->claims == 1)
        handle->owner = next->thread;
    next->call.only = handle;
    sem_post(&next->turn);
}

static void sleep_in_line(struct request *request, int64_t length)
{
    PyThreadState *thread = PyEval_SaveThread();
    struct timespec until = realtime_in(length);

    sem_timedwait(&request->turn, &until);
    PyEval_RestoreThread(thread);
}

/* False after raising. */
static bool look_for_handle(struct request *request)
{
    struct handle *handle = pool_claim(request->pool, USE_CALL);

    if (!handle)
        return !PyErr_Occurred();
    handle->is_calling = true;
    leave_line(request);
    if (request->call.only) /* its turn came while that one was being opened */
        pass_on(request->pool, handle);
    else
        request->call.only = handle;
    return true;
}

static int await_turn(struct request *request, int64_t deadline)
{
    while (!request->call.only) {
        if (request->process && request->process != getpid())
            return raise_inherited();
        if (!look_for_handle(request))
            return RAISED;
        if (request->call.only)
            break;
        if (!request->link)
            join_line(request);
        if (monotonic_ns() >= deadline)
            return -ETIMEDOUT;
        errand_give_way();
        sleep_in_line(request, at_most_until(deadline, SLICE_NS));
        if (!heed_signals())
            return RAISED;
    }
    return 0;
}

/* The library copies a reply here, since bytes cannot be cut to their size afterwards. */
static int provide_room(struct request *request)
{
    struct handle *handle = request->call.only;
    Py_ssize_t max_message = (Py_ssize_t)request->pool->max_message;

    if (request->room == NO_ROOM_GIVEN)
        request->room = max_message > DEFAULT_ROOM ? max_message : DEFAULT_ROOM;
    if (request->room <= handle->reply_room)
        return 0;
    free(handle->reply);
    handle->reply = malloc(request->room);
    handle->reply_room = handle->reply ? request->room : 0;
    if (handle->reply)
        return 0;
    PyErr_NoMemory();
    return RAISED;
}

static int resume(emberq *queue, struct request *request, int64_t timeout_ns)
{
    return library.resume_call(queue, request->call.only->reply, request->room,
                               &request->reply_size, timeout_ns);
}

static int send_and_wait(emberq *queue, struct request *request, int64_t timeout_ns)
{
    int result =
        library.call(queue, request->data.buf, request->data.len, request->call.only->reply,
                     request->room, &request->reply_size, timeout_ns);

    if (result != -ETIMEDOUT && result != -EINTR)
        return result;

    int since = resume(queue, request, 0);

    if (since != -ENOMSG) {
        request->is_sent = true;
        request->call.use = USE_WAIT;
    }
    return since == -ENOMSG || since == -EAGAIN ? result : since;
}

/* An answer is given only once, so it counts as a success whatever it says. */
static int attempt_call(emberq *queue, void *context, int64_t timeout_ns)
{
    struct request *request = context;
    int result = (request->is_sent ? resume : send_and_wait)(queue, request, timeout_ns);

    if (result != -ECONNABORTED && !(result == -EMSGSIZE && request->reply_size))
        return result;
    request->answer = result;
    return 0;
}

static PyObject *answer_of(const struct request *request)
{
    struct handle *handle = request->call.only;
    const char *name = PyBytes_AsString(request->pool->name);

    if (request->answer == -EMSGSIZE)
        return raise_made_by("reply_too_large", (int64_t)request->reply_size, name);
    if (request->answer)
        return raise_made_by("no_reply", request->answer, name);
    return handle_copy(handle,
                       &(emberq_message){.data = handle->reply, .size = request->reply_size});
}

static PyObject *await_reply(PyObject *self, PyObject *timeout)
{
    struct request *request = (struct request *)self;
    int64_t deadline;

    if (!to_deadline(timeout, &deadline))
        return NULL;
    if (!request->pool)
        return raise_plainly(PyExc_ValueError, "this call has ended");

    int result = await_turn(request, deadline);

    if (result == 0)
        result = provide_room(request);
    if (result == 0)
        result = call_wait(request->pool, &request->call, deadline);
    if (result == -ETIMEDOUT)
        return none();
    return result < 0 ? raise_result(AS_CALL, result) : answer_of(request);
}

static PyObject *is_sent(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(((struct request *)self)->is_sent);
}

/* The handle's next call gets another inbox if this one is unanswered, and so no late reply. */
static PyObject *end(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct request *request = (struct request *)self;
    struct pool *pool = request->pool;

    if (!pool)
        return none();
    request->pool = NULL;
    leave_line(request);
    if (request->call.only)
        pass_on(pool, request->call.only);
    pool_trim(pool);
    PyBuffer_Release(&request->data);
    Py_DECREF(&pool->ob_base);
    return none();
}

static void drop(PyObject *self)
{
    Py_DECREF(end(self, NULL));
    object_free(self);
}

/* For "O&". */
static int to_room(PyObject *max_reply, void *place)
{
    Py_ssize_t *room = place;

    *room = NO_ROOM_GIVEN;
    if (max_reply == Py_None)
        return true;

    bool is_integer = PyIndex_Check(max_reply);

    if (is_integer)
        *room = PyNumber_AsSsize_t(max_reply, NULL);
    if (*room >= 0 && *room <= LARGEST_ROOM)
        return true;
    if (!PyErr_Occurred())
        PyErr_Format(is_integer ? PyExc_ValueError : PyExc_TypeError,
                     "max_reply must be None or a number of bytes from 0 to %d, not %R",
                     LARGEST_ROOM, max_reply);
    return false;
}

PyObject *method_request(PyObject *self, PyObject *arguments)
{
    struct request *request = object_new(types.request);

    if (!request || !PyArg_ParseTuple(arguments, "y*O&", &request->data, to_room, &request->room)) {
        Py_XDECREF((PyObject *)request);
        return NULL;
    }
    Py_INCREF(self);
    request->pool = (struct pool *)self;
    request->call = (struct call){attempt_call, request, .use = USE_PUSH};
    sem_init(&request->turn, false, 0);
    return &request->ob_base;
}

static PyMethodDef methods[] = {
    {"await_reply", await_reply, METH_O, NULL},
    {"is_sent", is_sent, METH_NOARGS, NULL},
    {"end", end, METH_NOARGS, NULL},
    {0},
};

PyType_Spec request_spec = {"emberq._native.Request", sizeof(struct request), 0, Py_TPFLAGS_DEFAULT,
                            (PyType_Slot[]){{Py_tp_dealloc, drop}, {Py_tp_methods, methods}, {0}}};
