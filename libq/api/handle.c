#include "api/handle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/control.h"
#include "api/error.h"
#include "api/options.h"
#include "api/watcher.h"
#include "core/inspect.h"
#include "core/region.h"
#include "core/seal.h"

int handle_check(const emberq *queue)
{
    if (!queue)
        return fail_plainly(-EINVAL, "the queue's handle is NULL");
    if (!handle_is_usable(queue))
        return fail_plainly(-EBADF, "this handle belongs to the parent process; open the queue "
                                    "again after fork");
    return 0;
}

int handle_refuse_calls(const emberq *queue)
{
    int error = handle_check(queue);

    return error ? error : fail(-EPROTOTYPE, TAKES_NO_CALLS, queue->name, queue->name);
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
        return fail(result, "queue '%s' is damaged; replace it with: emberq create %s --fresh%s",
                    queue->name, queue->name, header_kind_option(&queue->file.header));
    case -ENOBUFS:
        return fail(result,
                    "too many separate holds on queue '%s' (the fixed limits are %u for a handle "
                    "and %u in all); settle some, acquire in batches, or use emberq_keep",
                    queue->name, HOLDINGS_MAX, HOLDS_FOR_ALL - 1);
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

    /* Not a flag, since a daemon of release 0.1.0 would leave that for the next occupant. */
    store_relaxed(&seat->shows_visits, ~load_relaxed(&seat->pid));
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

    int error = file_open(&queue->file, call->file);

    if (error == -EPROTO)
        return fail(error,
                    "queue '%s' needs features (%#" PRIx64
                    ") that libemberq %s lacks; upgrade the library",
                    queue->name, queue->file.header.features & ~FEATURES_KNOWN, EMBERQ_VERSION);
    if (error == -ENOMEM)
        return fail(error, "no room to map the %" PRIu64 " bytes of queue '%s'; raise `ulimit -v`",
                    header_file_length(&queue->file.header), queue->name);
    if (error)
        return handle_result(queue, error);
    call->file = -1;
    queue->seat_mapping = call->seat;
    call->seat = NULL;
    queue->generation = process_generation;
    queue->daemon_timeout_ns = options->daemon_timeout_ns;
    writer_init(&queue->writer, &queue->file, &queue->file.shared->seats[seat],
                header_takes_calls(&queue->file.header) ? &queue->caller.path
                                                        : &queue->paths.writer);
    reader_init(&queue->reader, &queue->file, seat, &queue->paths.reader);
    pace_init(&queue->waiter.pace, &queue->writer, &queue->reader,
              options->flags & EMBERQ_BUSY_POLL);
    queue->file.visiting = &queue->writer.seat->visiting[0];
    introduce(queue->writer.seat, options->role);
    return 0;
}

static int ask_to_open(struct call *call, const char *name, const emberq_options *options,
                       uint32_t layout)
{
    cJSON *request;

    if (options->flags & EMBERQ_FRESH)
        return fail_plainly(-EINVAL, "EMBERQ_FRESH is for emberq_create; call that first");

    int error = request_new(&request, "open", name);

    if (error)
        return error;
    request_add_number(&request, "layout", layout);
    request_add_kind(&request, options);
    if (!(options->flags & EMBERQ_NO_CREATE)) {
        request_add_true(&request, "create");
        error = request_add_settings(&request, call, options);
    }
    return error ? error : call_send(call, request);
}

/* From the file that it has open, so it is this queue's even if another has taken the name. */
static int learn_record_type(emberq *queue, uint64_t size)
{
    uint64_t record_size = header_record_size(&queue->file.header);
    int error = header_read_record_type(&queue->file.header, queue->file.fd, &queue->record_type);

    if (error)
        return handle_result(queue, error);
    if (!size || !record_size || size == record_size)
        return 0;
    return fail(-EMSGSIZE,
                "this program's records have %" PRIu64
                " byte%s, and those of queue '%s' have %" PRIu64
                "; `emberq stat %s` shows its record type",
                size, size == 1 ? "" : "s", queue->name, record_size, queue->name);
}

int handle_open(emberq **queue, const char *name, const emberq_options *options, uint32_t kind)
{
    emberq_options settings;
    struct call call;

    if (!queue)
        return fail_plainly(-EINVAL, "emberq_open needs a place for the handle");
    *queue = NULL;

    int error = options_copy(&settings, options);

    if (error)
        return error;
    if (settings.flags & EMBERQ_KIND_LOG & ~kind)
        return fail_plainly(-EINVAL,
                            "a log is opened with emberq_log_open or emberq_log_reader_open");
    if (kind && settings.flags & EMBERQ_KIND_CALLS)
        return fail_plainly(-EINVAL, LOG_TAKES_NO_CALLS);
    settings.flags |= kind;

    emberq *handle = calloc(1, sizeof *handle);

    if (!handle)
        return fail_out_of_memory();
    call_begin(&call, settings.dir, settings.daemon_timeout_ns);

    /* The daemon of release 0.1.0 refuses any other layout, whatever the queue. */
    error = settings.flags & (EMBERQ_KIND_LOG | EMBERQ_KIND_CALLS)
                ? -EPROTO
                : ask_to_open(&call, name, &settings, LAYOUT_PLAIN);
    if (error == -EPROTO) {
        call_end(&call);
        error = ask_to_open(&call, name, &settings, LAYOUT_WITH_FEATURES);
    }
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
    handle->ward = process_add_ward(&handle->paths);
    error = handle->ward ? learn_record_type(handle, settings.record_size) : fail_out_of_memory();
    if (error)
        emberq_close(handle);
    else
        *queue = handle;
    return error;
}

int emberq_open(emberq **queue, const char *name, const emberq_options *options)
{
    return handle_open(queue, name, options, 0);
}

static void handle_leave(emberq *queue)
{
    if (queue->writer.reserving)
        writer_abort(&queue->writer);
    holdings_leave(&queue->reader.holdings);
    caller_leave(queue);
    for (struct filler *filler = queue->fillers; filler; filler = filler->next)
        region_close(&queue->file, queue->file.regions[filler->tray->index], NULL);
    STEP(seat_leaving);
    store_release(&queue->writer.seat->state, EMBERQ_SEAT_LEFT); /* [seat] */
    store_release(&queue->writer.seat->role, 0);                 /* [seat] */
}

void emberq_close(emberq *queue)
{
    if (!queue)
        return;

    bool inherited = !handle_is_usable(queue);

    if (queue->ward)
        process_remove_ward(queue->ward);
    watcher_free(queue->watcher, inherited);
    if (inherited) {
        file_forget(&queue->file);
    } else {
        /* The seat goes last: while it lasts, the daemon does not reuse any part of the file. */
        handle_leave(queue);
        file_close(&queue->file);
        seat_unmap(queue->seat_mapping);
    }
    for (struct filler *filler = queue->fillers, *next; filler; filler = next) {
        next = filler->next;
        free(filler);
    }
    free(queue->record_type);
    free(queue->folder);
    free(queue);
}

/*
 * A daemon that died before its reply may have opened a region all the same. Nobody would close
 * that one, and an open ring keeps the stream from ending.
 */
static void close_strays(emberq *queue, uint64_t wanted)
{
    struct file *file = &queue->file;

    for (uint32_t index = 1; index < EMBERQ_REGIONS; index++) {
        uint64_t state = load_acquire(&file->shared->regions[index].state); /* [region] */
        struct region *region;

        if (index != wanted && !file->users[index] && region_phase(state) == EMBERQ_REGION_OPEN &&
            region_owner(state) == queue->reader.holdings.who &&
            file_region(file, index, &region) == 0 && region)
            region_close_unused(file, region);
    }
}

static bool is_as_asked(const struct region *region, uint64_t slots)
{
    if (!region)
        return false;
    if (region->kind == REGION_INBOX)
        return slots == (INBOX_KEY | region->box.slots);
    return slots == (region->kind == REGION_TRAY ? region->tray.slots : 0);
}

int handle_attach(emberq *queue, uint64_t size, uint64_t slots, struct region **region)
{
    struct stat status;
    struct call call;
    cJSON *request;
    int error = request_new(&request, "attach", queue->name);

    if (error)
        return error;
    fstat(queue->file.fd, &status);
    request_add_number(&request, "file", (uint32_t)status.st_ino);
    request_add_number(&request, "seat", queue->reader.holdings.who);
    request_add_number(&request, "size", size);
    if (slots & INBOX_KEY)
        request_add_true(&request, "inbox");
    if (slots && slots != (INBOX_KEY | 1))
        request_add_number(&request, "slots", slots & ~INBOX_KEY);
    call_begin(&call, queue->folder, queue->daemon_timeout_ns);
    call.bytes = slots & INBOX_KEY ? size * (slots & ~INBOX_KEY) : size;
    error = call_send(&call, request);

    uint64_t index = reply_number(call.reply, "region");

    call_end(&call);
    if (call.repeated)
        close_strays(queue, index);
    if (error)
        return file_fate(&queue->file) ? handle_result(queue, file_fate(&queue->file)) : error;
    STEP(region_attached);
    error = file_region(&queue->file, index, region);
    if (!error && !is_as_asked(*region, slots))
        error = -EBADMSG;
    if (!error)
        queue->file.users[index]++;
    return handle_result(queue, error);
}

/* It changes nothing in the handle, so emberq_port_seal() may call it beside a feeder. */
int emberq_seal(emberq *queue)
{
    int error = handle_check(queue);

    if (error)
        return error;
    error = file_fate(&queue->file);
    if (!error)
        seal_count(&queue->file);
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
    error = inspect_waiting(&queue->file, visit, context, &verdict);
    return error ? handle_result(queue, error) : verdict;
}

static int attempt_empty(void *file)
{
    int fate = file_fate(file);

    if (fate)
        return fate;
    return file_is_empty(file) ? 0 : -EAGAIN;
}

static enum wake wake_when_empty(void *file)
{
    (void)file;
    return WAKE_NOT_WORTH_IT;
}

int emberq_wait_empty(emberq *queue, int64_t timeout_ns)
{
    int error = handle_check(queue);

    if (error)
        return error;

    struct wait wait = {
        .attempt = attempt_empty,
        .wake = wake_when_empty,
        .context = &queue->file,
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
        error = watcher_new(&queue->watcher, &queue->file, queue->writer.seat);
    return error ? error : watcher_fd(queue->watcher);
}

void emberq_interrupt(emberq *queue)
{
    if (handle_is_usable(queue))
        waiter_interrupt(&queue->waiter);
}

int emberq_get_info(emberq *queue, emberq_info *info)
{
    int error = handle_check(queue);

    if (error)
        return error;
    if (!info || info->size < sizeof info->size)
        return fail_plainly(-EINVAL, "set the size field of emberq_info to sizeof(emberq_info)");

    struct file *file = &queue->file;
    emberq_info now = {
        .size = info->size,
        .ring_size = file->header.ring_size,
        .max_message = file->header.max_message,
        .producer_deaths = load_relaxed(&file->shared->producer_deaths),
        .producers = file->header.producers,
        .seals = load_relaxed(&file->shared->seals),
        .sealed = seal_is_set(file),
        .ended = stream_has_ended(file),
        .record_size = header_record_size(&file->header),
        .record_type = queue->record_type,
        .dir = queue->folder,
        .id = file->header.checksum, /* which covers a random salt */
        .kind = header_takes_calls(&file->header) ? EMBERQ_KIND_CALLS : 0,
    };

    memcpy(info, &now, now.size < sizeof now ? now.size : sizeof now);
    return handle_result(queue, file_fate(file));
}
