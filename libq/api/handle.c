#include "api/handle.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/control.h"
#include "api/error.h"
#include "api/options.h"
#include "api/watcher.h"
#include "core/peek.h"
#include "core/region.h"
#include "core/survey.h"

/* Nobody wakes emberq_wait_empty(): that would cost consumers a system call for each message. */
#define EMPTY_POLL_NS 20000000

int handle_check(const emberq *queue)
{
    if (!queue)
        return fail_plainly(-EINVAL, "the queue's handle is NULL");
    if (!handle_is_usable(queue))
        return fail_plainly(-EBADF, "this handle belongs to the parent process; open the queue "
                                    "again after fork");
    return 0;
}

int handle_result(const emberq *queue, int result)
{
    switch (result) {
    case -EINTR:
        return fail_plainly(result, "the wait was interrupted");
    case -EINVAL:
        return fail_plainly(result, "this handle does not hold that message");
    case -ENOMEM:
        return fail_out_of_memory();
    case -EIDRM:
        return fail(result, "queue '%s' was deleted or replaced; open it again", queue->name);
    case -EBADMSG:
        return fail(result, "queue '%s' is damaged; replace it with: emberq create %s --fresh",
                    queue->name, queue->name);
    case -ENOBUFS:
        return fail(result,
                    "too many separate holds on queue '%s' (the fixed limits are %u for a handle "
                    "and %u in all); settle some, acquire in batches, or use emberq_keep",
                    queue->name, GRIPS_MAX, HOLDS_FOR_ALL - 1);
    default:
        return result;
    }
}

/* Handles outlive a change of the working directory. */
static char *absolute_copy(const char *path)
{
    return path[0] == '/' ? strdup(path) : realpath(path, NULL);
}

static void introduce(struct emberq_seat *seat, uint32_t role)
{
    char command[sizeof seat->command] = "";

    strncpy(command, program_invocation_short_name, sizeof command - 1);
    for (size_t i = 0; i < sizeof command; i++)
        store_relaxed(&seat->command[i], command[i]);
    store_relaxed(&seat->role, role);
}

/* Takes over what the daemon sent. */
static int handle_init(emberq *queue, struct call *call, const emberq_options *options)
{
    uint64_t seat = reply_number(call->reply, "seat");

    if (!call->seat || seat <= EMBERQ_DAEMON_SEAT || seat >= EMBERQ_SEATS)
        return fail(-EPROTO, "the daemon in %.300s sent no usable seat", call->folder);
    queue->folder = absolute_copy(call->folder);
    if (!queue->folder)
        return fail_out_of_memory();

    int error = view_open(&queue->view, call->file);

    if (error)
        return handle_result(queue, error == -EPROTO ? -EBADMSG : error);
    call->file = -1;
    queue->seat_mapping = call->seat;
    call->seat = NULL;
    queue->generation = process_generation;
    queue->daemon_timeout_ns = options->daemon_timeout_ns;
    queue->waiter.is_busy = options->flags & EMBERQ_BUSY_POLL;
    producer_init(&queue->producer, &queue->view, &queue->view.shared->seats[seat]);
    consumer_init(&queue->consumer, &queue->view, seat);
    stream_stop(&queue->stream);
    introduce(queue->producer.seat, options->role);
    return 0;
}

static int ask_to_open(struct call *call, const char *name, const emberq_options *options)
{
    cJSON *request;

    if (options->flags & EMBERQ_FRESH)
        return fail_plainly(-EINVAL, "EMBERQ_FRESH is for emberq_create; call that first");

    int error = request_new(&request, "open", name);

    if (error)
        return error;
    request_add_number(&request, "layout", EMBERQ_LAYOUT_VERSION);
    if (!(options->flags & EMBERQ_NO_CREATE)) {
        request_add_true(&request, "create");
        error = request_add_settings(&request, call, options);
    }
    return error ? error : call_send(call, request);
}

int emberq_open(emberq **queue, const char *name, const emberq_options *options)
{
    emberq_options settings;
    struct call call;

    if (!queue)
        return fail_plainly(-EINVAL, "emberq_open needs a place for the handle");
    *queue = NULL;

    int error = options_copy(&settings, options);

    if (error)
        return error;

    emberq *handle = calloc(1, sizeof *handle);

    if (!handle)
        return fail_out_of_memory();
    call_begin(&call, settings.dir, settings.daemon_timeout_ns);
    error = ask_to_open(&call, name, &settings);
    if (!error) {
        memcpy(handle->name, name, strlen(name) + 1);
        error = handle_init(handle, &call, &settings);
    }
    call_end(&call);
    if (error) {
        free(handle->folder);
        free(handle);
        return error;
    }
    *queue = handle;
    return 0;
}

static void handle_leave(emberq *queue)
{
    if (queue->producer.reserving)
        producer_abort(&queue->producer);
    holder_leave(&queue->consumer.holder);
    for (struct tray *tray = queue->trays; tray; tray = tray->older)
        region_close(&queue->view, tray->region);
    STEP(seat_leaving);
    store_release(&queue->producer.seat->state, EMBERQ_SEAT_LEFT);
}

void emberq_close(emberq *queue)
{
    if (!queue)
        return;

    bool inherited = !handle_is_usable(queue);

    watcher_free(queue->watcher, inherited);
    if (inherited) {
        view_forget(&queue->view);
    } else {
        /* The seat goes last: while it lasts, the daemon does not reuse any part of the file. */
        handle_leave(queue);
        view_close(&queue->view);
        seat_unmap(queue->seat_mapping);
    }
    for (struct tray *tray = queue->trays, *older; tray; tray = older) {
        older = tray->older;
        free(tray);
    }
    free(queue->folder);
    free(queue);
}

/*
 * A daemon that died before its reply may have opened a region all the same. Nobody would close
 * that one, and an open ring keeps the stream from ending.
 */
static void close_strays(emberq *queue, uint64_t wanted)
{
    struct view *view = &queue->view;

    for (uint32_t index = 1; index < EMBERQ_REGIONS; index++) {
        uint64_t state = load_acquire(&view->shared->regions[index].state);
        struct region *region;

        if (index != wanted && !view->users[index] && region_phase(state) == EMBERQ_REGION_OPEN &&
            region_owner(state) == queue->consumer.holder.who &&
            view_region(view, index, &region, NULL) == 0 && region)
            region_close(view, region);
    }
}

int handle_attach(emberq *queue, uint64_t size, uint64_t slots, struct region **region)
{
    struct stat file;
    struct call call;
    cJSON *request;
    int error = request_new(&request, "attach", queue->name);

    if (error)
        return error;
    fstat(queue->view.fd, &file);
    request_add_number(&request, "file", (uint32_t)file.st_ino);
    request_add_number(&request, "seat", queue->consumer.holder.who);
    request_add_number(&request, "size", size);
    if (slots)
        request_add_number(&request, "slots", slots);
    call_begin(&call, queue->folder, queue->daemon_timeout_ns);
    call.bytes = size;
    error = call_send(&call, request);

    uint64_t index = reply_number(call.reply, "region");

    call_end(&call);
    if (call.repeated)
        close_strays(queue, index);
    if (error)
        return view_fate(&queue->view) ? handle_result(queue, view_fate(&queue->view)) : error;
    STEP(region_attached);
    error = view_region(&queue->view, index, region, NULL);
    if (!error && (!index || !*region || (index >= EMBERQ_RINGS) != (slots != 0) ||
                   (slots && (*region)->key != slots)))
        error = -EBADMSG;
    if (!error)
        queue->view.users[index]++;
    return handle_result(queue, error);
}

/* It changes nothing in the handle, so emberq_port_seal() may call it beside a feeder. */
int emberq_seal(emberq *queue)
{
    int error = handle_check(queue);

    if (error)
        return error;
    error = view_fate(&queue->view);
    if (!error)
        view_seal(&queue->view);
    return handle_result(queue, error);
}

int emberq_peek(emberq *queue, emberq_visitor *visit, void *context)
{
    int verdict;
    int error = handle_check(queue);

    if (error)
        return error;
    if (!visit)
        return fail_plainly(-EINVAL, "emberq_peek needs a function to call");
    error = peek_all(&queue->view, visit, context, &verdict);
    return error ? handle_result(queue, error) : verdict;
}

static int attempt_empty(void *view)
{
    int fate = view_fate(view);

    if (fate)
        return fate;
    return survey_is_empty(view) ? 0 : -EAGAIN;
}

static int64_t empty_poll_interval(void *view)
{
    (void)view;
    return EMPTY_POLL_NS;
}

int emberq_wait_empty(emberq *queue, int64_t timeout_ns)
{
    int error = handle_check(queue);

    if (error)
        return error;

    struct wait wait = {
        .attempt = attempt_empty,
        .longest_nap = empty_poll_interval,
        .context = &queue->view,
        .bell = &queue->waiter.bell,
    };

    error = waiter_run(&queue->waiter, &wait, timeout_ns);
    if (error == -EAGAIN || error == -ETIMEDOUT)
        return fail(error, "queue '%s' still has messages waiting or held", queue->name);
    return handle_result(queue, error);
}

int emberq_fd(emberq *queue)
{
    int error = handle_check(queue);

    if (!error && !queue->watcher)
        error = watcher_new(&queue->watcher, &queue->view);
    return error ? error : watcher_fd(queue->watcher);
}

void emberq_interrupt(emberq *queue)
{
    if (handle_is_usable(queue))
        waiter_interrupt(&queue->waiter, &queue->view);
}

int emberq_get_info(emberq *queue, emberq_info *info)
{
    int error = handle_check(queue);

    if (error)
        return error;
    if (!info || info->size < sizeof info->size)
        return fail_plainly(-EINVAL, "set the size field of emberq_info to sizeof(emberq_info)");

    struct view *view = &queue->view;
    emberq_info now = {
        .size = info->size,
        .ring_size = view->header.ring_size,
        .max_message = view->header.max_message,
        .producer_deaths = load_relaxed(&view->shared->producer_deaths),
        .producers = view->header.producers,
        .seals = load_relaxed(&view->shared->seals),
        .sealed = view_is_sealed(view),
        .ended = survey_has_ended(view),
    };

    memcpy(info, &now, now.size < sizeof now ? now.size : sizeof now);
    return handle_result(queue, view_fate(view));
}
