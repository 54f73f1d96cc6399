#include "handle.h"

struct handle *all_handles;

static bool are_inherited;
static uint64_t forks;

uint64_t this_thread(void)
{
    static _Thread_local uint64_t number;
    static uint64_t count;

    return number ? number : (number = ++count);
}

static void close_queue(struct handle *handle)
{
    library.close(handle->queue);
    handle->queue = NULL;
}

void handles_note_fork(void)
{
    are_inherited = true;
    forks++;
}

int raise_inherited(void)
{
    PyErr_SetString(PyExc_ValueError, "this call belongs to the process that began it");
    return RAISED;
}

bool heed_signals(void)
{
    uint64_t forks_before = forks;

    if (PyErr_CheckSignals())
        return false;
    if (forks != forks_before)
        raise_inherited();
    return forks == forks_before;
}

/* Without their locks, which threads of the parent may have had. */
void handles_close_inherited(void)
{
    if (!are_inherited)
        return;
    are_inherited = false;
    for (struct handle *handle = all_handles; handle; handle = handle->next)
        close_queue(handle);
}

struct handle *handle_new(emberq *queue)
{
    struct handle *handle = malloc(sizeof *handle);

    if (!handle) {
        library.close(queue);
        return NULL;
    }
    handles_close_inherited();
    *handle = (struct handle){.queue = queue, .next = all_handles, .link = &all_handles};
    sem_init(&handle->lock, false, 1);
    if (all_handles)
        all_handles->link = &handle->next;
    all_handles = handle;
    return handle;
}

bool handle_is_open(struct handle *handle)
{
    handles_close_inherited();
    return handle->queue;
}

bool handle_is_moving(struct handle *handle)
{
    return handle->moving && handle_is_open(handle);
}

static void free_if_unused(struct handle *handle)
{
    if (!handle->is_retired || handle->claims)
        return;
    close_queue(handle);
    *handle->link = handle->next;
    if (handle->next)
        handle->next->link = handle->link;
    free(handle->reply);
    free(handle);
}

void handle_claim(struct handle *handle)
{
    if (!handle->claims++)
        handle->owner = this_thread();
}

void handle_unclaim(struct handle *handle)
{
    handle->claims--;
    free_if_unused(handle);
}

void handle_retire(struct handle *handle)
{
    handle->is_retired = true;
    if (handle->claims && handle_is_open(handle))
        library.interrupt(handle->queue);
    free_if_unused(handle);
}

emberq *handle_lock(struct handle *handle)
{
    if (sem_trywait(&handle->lock) < 0) {
        library.interrupt(handle->queue);
        while (sem_wait(&handle->lock) < 0)
            continue;
    }
    return handle->queue;
}

void handle_unlock(struct handle *handle)
{
    sem_post(&handle->lock);
}

int handle_settle(struct handle *handle, const emberq_message *messages, size_t count, int verdict)
{
    int result = library.settle(handle_lock(handle), messages, count, verdict);

    handle_unlock(handle);
    return result;
}

PyObject *handle_copy(struct handle *handle, const emberq_message *message)
{
    bool is_long = message->size > LONG_COPY;
    PyObject *bytes =
        PyBytes_FromStringAndSize(is_long ? NULL : message->data, (Py_ssize_t)message->size);

    if (!bytes || !is_long)
        return bytes;

    char *place = PyBytes_AsString(bytes);

    handle->pins++;

    PyThreadState *thread = PyEval_SaveThread();

    memcpy(place, message->data, message->size);
    PyEval_RestoreThread(thread);
    handle->pins--;
    return bytes;
}

void handles_close_at_exit(void)
{
    for (struct handle *handle = all_handles; handle; handle = handle->next) {
        if (!handle_is_open(handle) || handle->pins)
            continue;
        handle_lock(handle);
        close_queue(handle);
        handle_unlock(handle);
    }
}
