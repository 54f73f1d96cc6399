/* A host's calls. A handle has an inbox of one slot, and so one call in flight. */
#include <inttypes.h>
#include <stdio.h>

#include "api/error.h"
#include "api/push.h"
#include "common/units.h"
#include "core/region.h"

/* A region takes 64 KiB anyway. */
#define FIRST_ROOM (32 << 10)

void caller_leave(emberq *queue)
{
    struct region *inbox = queue->caller.inbox;

    if (!inbox)
        return;
    region_close(&queue->file, inbox, NULL);
    queue->file.users[inbox->index]--;
    queue->caller.inbox = NULL;
    queue->caller.number = 0;
}

/* The daemon's sentence about a limit does not say what the memory was for. */
static void explain_refusal(int error, uint64_t room)
{
    char cause[400];

    snprintf(cause, sizeof cause, "%s", emberq_error());
    fail(error, "cannot get an inbox for replies of up to %s: %s", units_size(room).text, cause);
}

/*
 * A call that was given up still has the slot, and its server may write there at any time. So the
 * next gets a new inbox, and the old request is then from nobody.
 */
static int provide_inbox(emberq *queue, size_t capacity)
{
    struct caller *caller = &queue->caller;
    uint64_t room = lesser(capacity, MESSAGE_SIZE_MAX);
    struct region *inbox = caller->inbox;
    uint32_t size;

    if (likely(inbox && room <= inbox->box.room && inbox_has_answer(inbox, caller->number, &size)))
        return 0;
    caller_leave(queue);

    int error =
        handle_attach(queue, round_up_to_power_of_two(room < FIRST_ROOM ? FIRST_ROOM : room),
                      INBOX_KEY | 1, &inbox);

    caller->inbox = error ? NULL : inbox;
    if (error == -EDQUOT || error == -ENOSPC)
        explain_refusal(error, room);
    return error;
}

struct awaiting {
    const emberq *queue;
    uint32_t size;
};

static inline int attempt_answer(void *context)
{
    struct awaiting *awaiting = context;
    const struct caller *caller = &awaiting->queue->caller;

    /* So that a reply's further cache lines do not come only after its first. */
    if (caller->was_long)
        __builtin_prefetch(emberq_box_room(&caller->inbox->box, 0));
    if (inbox_has_answer(caller->inbox, caller->number, &awaiting->size))
        return 0;
    return unlikely(load_relaxed(&awaiting->queue->file.shared->fate))
               ? file_fate(&awaiting->queue->file)
               : -EAGAIN;
}

/* A server looks at the bell without a fence, and may die before it does. */
static enum wake wake_by_server(void *context)
{
    (void)context;
    return WAKE_LIKELY;
}

static int deliver(emberq *queue, uint32_t size, void *reply, size_t capacity, size_t *reply_size)
{
    struct caller *caller = &queue->caller;
    uint64_t room = lesser(capacity, caller->inbox->box.room);

    caller->is_waiting = false;
    caller->was_long = size > EMBERQ_CELL_BYTES;
    if (size == EMBERQ_NO_REPLY)
        return fail(-ECONNABORTED,
                    "the request left queue '%s' with no reply: its server gave it up, or it was "
                    "purged",
                    queue->name);
    if (reply_size)
        *reply_size = size;
    if (size > room)
        return fail(-EMSGSIZE, "the reply has %u bytes, and there is room for %" PRIu64, size,
                    room);
    emberq_short_copy(reply, inbox_reply(caller->inbox, size), size);
    return 0;
}

static NEVER_INLINE int wait_for_answer(emberq *queue, struct awaiting *awaiting,
                                        int64_t timeout_ns)
{
    struct wait wait = {
        .attempt = attempt_answer,
        .wake = wake_by_server,
        .context = awaiting,
        .bell = inbox_bell(queue->caller.inbox->shared),
        .spins = true,
    };

    return waiter_wait(&queue->waiter, &wait, timeout_ns);
}

static int await_answer(emberq *queue, void *reply, size_t capacity, size_t *reply_size,
                        int64_t timeout_ns)
{
    struct awaiting awaiting = {queue, 0};
    int error = attempt_answer(&awaiting);

    if (error == -EAGAIN && timeout_ns)
        error = wait_for_answer(queue, &awaiting, timeout_ns);
    if (!error)
        return deliver(queue, awaiting.size, reply, capacity, reply_size);
    if (error == -EAGAIN)
        return fail_plainly(error, "there is no reply yet");
    if (error == -ETIMEDOUT)
        return fail(error,
                    "timed out: no reply from queue '%s'; `emberq stat %s` shows its servers",
                    queue->name, queue->name);
    return handle_result(queue, error);
}

static bool is_sound(const emberq *queue, const void *reply, size_t capacity)
{
    return handle_takes_calls(queue) && (reply || !capacity);
}

static int refuse(const emberq *queue, size_t *reply_size)
{
    if (reply_size)
        *reply_size = 0;
    return handle_takes_calls(queue) ? fail_plainly(-EINVAL, "the place for the reply is NULL")
                                     : handle_refuse_calls(queue);
}

static int send_request(emberq *queue, emberq_slice request, size_t capacity, int64_t *timeout_ns)
{
    struct caller *caller = &queue->caller;

    if (!request.data && request.size)
        return fail_plainly(-EINVAL, "the request is NULL");

    int error = provide_inbox(queue, capacity);

    if (!error)
        error = push_request(queue,
                             (struct envelope){inbox_address(caller->inbox),
                                               (caller->number + 1U) | ENVELOPE_FROM_HANDLE},
                             request, timeout_ns);
    caller->is_waiting = !error;
    caller->number += !error;
    return error;
}

/* `*reply_size` may lie in the request, so it is cleared only once that has been read. */
int emberq_call(emberq *queue, const void *request, size_t size, void *reply, size_t capacity,
                size_t *reply_size, int64_t timeout_ns)
{
    if (!is_sound(queue, reply, capacity))
        return refuse(queue, reply_size);

    int error = send_request(queue, (emberq_slice){request, size}, capacity, &timeout_ns);

    if (reply_size)
        *reply_size = 0;
    return error ? error : await_answer(queue, reply, capacity, reply_size, timeout_ns);
}

int emberq_resume_call(emberq *queue, void *reply, size_t capacity, size_t *reply_size,
                       int64_t timeout_ns)
{
    if (!is_sound(queue, reply, capacity))
        return refuse(queue, reply_size);
    if (reply_size)
        *reply_size = 0;
    if (!queue->caller.is_waiting)
        return fail_plainly(-ENOMSG, "this handle's last call was never sent, or has its answer");
    return await_answer(queue, reply, capacity, reply_size, timeout_ns);
}
