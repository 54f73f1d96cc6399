/*
 * The host's half of a GPU port: a handle of its own, a ring or a tray from the daemon, and the
 * registration of both with the GPU's runtime.
 */
#include "api/port_parts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <emberq/detail/credit.h>
#include <emberq/detail/log_layout.h>
#include <emberq/detail/runtime_refusal.h>

#include "api/error.h"
#include "api/options.h"
#include "api/push.h"
#include "core/cells.h"
#include "core/region.h"

#define PREFETCH_MAX (TRAY_SLOTS_MAX / 2)

static int check_request(const emberq_port_options *options, const emberq_runtime *runtime)
{
    if (!runtime->allocate || !runtime->release || !runtime->map || !runtime->unmap)
        return fail_plainly(-EINVAL, "the emberq_runtime lacks a callback");
    if (runtime->layout != EMBERQ_LAYOUT_VERSION)
        return fail(-EPROTO,
                    "the device code is for layout %" PRIu64
                    " and libemberq for layout %u; compile it again with this library's headers",
                    runtime->layout, EMBERQ_LAYOUT_VERSION);
    if (options->device < 0)
        return fail(-EINVAL, "bad device %d; use EMBERQ_DEVICE(index)", options->device);
    if (options->prefetch > PREFETCH_MAX)
        return fail(-EINVAL, "a prefetch of %u is over the fixed limit of %llu", options->prefetch,
                    PREFETCH_MAX);
    return 0;
}

static bool has_ring(const emberq_port *port)
{
    return port->gpu.direction == EMBERQ_PUSH || port->gpu.direction == EMBERQ_CALL;
}

/* Twice the slots, so that a free one is always near and few tickets are void. */
static int attach(emberq_port *port, const emberq_port_options *options)
{
    const struct emberq_header *header = &port->queue->file.header;
    uint64_t size = options->ring_size ? options->ring_size : header->ring_size;
    uint64_t record_span = EMBERQ_SPAN(header_record_size(header) + header_hidden(header));
    uint64_t largest = header_largest(header);

    /* A ring that is too small for a record could take nothing at all. */
    if (has_ring(port))
        return handle_attach(port->queue, size < record_span ? record_span : size, 0,
                             &port->region);

    int error = handle_attach(port->queue, size < largest ? largest : size,
                              round_up_to_power_of_two(2ULL * options->prefetch), &port->region);

    if (error)
        return error;
    port->filler = filler_new(&port->region->tray);
    return port->filler && filler_add_cells(port->filler, options->max_reply)
               ? 0
               : fail_out_of_memory();
}

int port_map(emberq_port *port, const emberq_port_options *options, void *memory, size_t size,
             uint64_t *address)
{
    uint64_t mapped = 0;
    const char *problem =
        port->runtime.map(port->runtime.context, options->device - 1, memory, size, &mapped);

    if (problem)
        return fail(-ENODEV,
                    "the GPU cannot map the queue's memory: %s; the daemon's folder must be on "
                    "tmpfs, and `emberq doctor` checks more",
                    problem);
    *address = mapped;
    return 0;
}

static int register_cells(emberq_port *port, int device)
{
    uint64_t cells = 0;
    const char *problem =
        port->runtime.map(port->runtime.context, device, port->filler->cells,
                          cells_length(port->filler->slots, port->filler->outbox.room), &cells);

    if (problem)
        return fail(-ENODEV, "the GPU cannot map the port's cells: %s; try a smaller prefetch",
                    problem);
    port->cells = cells;
    return 0;
}

static uint64_t device_address(const emberq_port *port, const void *word)
{
    return port->tables + ((const char *)word - (const char *)port->queue->file.shared);
}

static void describe(emberq_port *port)
{
    const struct region *region = port->region;
    uint64_t extras = port->queue->waiter.pace.is_busy ? EMBERQ_EXTRA_BUSY_POLL : 0;
    emberq_gpu *gpu = &port->gpu;

    gpu->layout = EMBERQ_LAYOUT_VERSION;
    gpu->status = device_address(port, &port->queue->writer.seat->port_status);
    if (port->filler) {
        gpu->level = device_address(port, &region->shared->committed);
        gpu->base = port->filler->next_ticket;
        gpu->size = port->filler->slots;
        gpu->salt = port->cells | extras | port_box_extras(&port->filler->outbox);
        gpu->max_message = region->tray.max_message;
        gpu->arena = region->tray.size;
    } else {
        gpu->level = device_address(port, &region->ring.counters->freed);
        gpu->base = position_of(load_seq_cst(&region->ring.counters->tail));
        gpu->size = region->ring.size;
        gpu->salt = region->ring.salt;
        gpu->max_message = region->ring.max_message;
        gpu->arena = extras | (port->queue->record_type ? EMBERQ_EXTRA_ONE_SIZE : 0);
    }
    if (port->inbox)
        port_describe_inbox(port);
}

int port_allocate_state(emberq_port *port, const emberq_port_options *options, size_t size)
{
    uint64_t state = 0;
    const char *problem =
        port->runtime.allocate(port->runtime.context, options->device - 1, size, &state);

    if (problem && strncmp(problem, EMBERQ_REFUSAL, strlen(EMBERQ_REFUSAL)) == 0)
        return fail(-ENODEV, "%s", problem);
    if (problem)
        return fail(-ENODEV, "no usable GPU: %s; check the driver, or build for the host back end",
                    problem);
    port->gpu.state = state;
    port->state_size = size;
    return 0;
}

/* Opens the queue, and fills in the options that depend on its kind. */
static int open_queue(emberq_port *port, const char *name, emberq_port_options *options)
{
    uint32_t direction = port->gpu.direction;
    emberq_options settings;
    int error = options_copy(&settings, options->queue);

    settings.size = sizeof settings;
    settings.flags |= direction == EMBERQ_CALL ? EMBERQ_KIND_CALLS : 0;
    if (!error)
        error = emberq_open(&port->queue, name, &settings);
    if (error)
        return error;
    store_relaxed(&port->queue->writer.seat->role,
                  (has_ring(port) ? EMBERQ_PUSH : EMBERQ_POP) | EMBERQ_ROLE_GPU);
    if (header_takes_calls(&port->queue->file.header))
        return direction == EMBERQ_PUSH ? push_refuse_call_queue(port->queue)
                                        : port_fit_calls(port, options);
    options->max_reply = 0;
    options->prefetch = options->prefetch ? options->prefetch : DEFAULT_PREFETCH;
    return 0;
}

static int start_port(emberq_port *port, const char *name, const emberq_port_options *given)
{
    emberq_port_options options = *given;
    bool calls = port->gpu.direction == EMBERQ_CALL;

    if (!has_ring(port) && port->gpu.direction != EMBERQ_POP)
        return fail(-EINVAL, "direction %d is not EMBERQ_PUSH, EMBERQ_POP or EMBERQ_CALL",
                    (int)port->gpu.direction);

    int error = port_allocate_state(port, given,
                                    calls ? port_call_state_size(given) : EMBERQ_GPU_STATE_SIZE);

    if (!error)
        error = open_queue(port, name, &options);
    if (!error)
        error = attach(port, &options);
    if (!error)
        error = port_map(port, given, port->queue->file.shared, EMBERQ_SHARED_SIZE, &port->tables);
    if (!error)
        error = port_map(port, given, port->region->data, port->region->length, &port->gpu.data);
    if (!error && port->filler)
        error = register_cells(port, given->device - 1);
    if (!error && calls)
        error = port_add_inbox(port, &options);
    if (error)
        return error;
    describe(port);
    if (!port->filler)
        return 0;
    return feeder_start(&port->feeder, port->queue, port->filler, options.prefetch,
                        !given->prefetch);
}

int port_open(emberq_port **port, const char *name, uint32_t direction,
              const emberq_port_options *options, const emberq_runtime *runtime,
              port_starter *start)
{
    emberq_port_options settings;
    emberq_runtime callbacks;

    if (!port)
        return fail_plainly(-EINVAL, "emberq_port_open needs a place for the port");
    *port = NULL;

    int error = sized_copy(&settings, sizeof settings, options, "emberq_port_options");

    if (!error)
        error = sized_copy(&callbacks, sizeof callbacks, runtime, "emberq_runtime");
    if (!error)
        error = check_request(&settings, &callbacks);
    if (error)
        return error;

    emberq_port *made = calloc(1, sizeof *made);

    if (!made)
        return fail_out_of_memory();
    made->runtime = callbacks;
    made->gpu.direction = direction;
    error = start(made, name, &settings);
    if (error) {
        emberq_port_close(made);
        return error;
    }
    *port = made;
    return 0;
}

int emberq_port_open_with(emberq_port **port, const char *name, int direction,
                          const emberq_port_options *options, const emberq_runtime *runtime)
{
    return port_open(port, name, (uint32_t)direction, options, runtime, start_port);
}

/* Whether it is on or off. */
static bool is_log(const emberq_port *port)
{
    return !has_ring(port) && port->gpu.direction != EMBERQ_POP;
}

/* All zeros for no port, which device calls refuse. */
emberq_gpu emberq_port_gpu(const emberq_port *port)
{
    return port ? port->gpu : (emberq_gpu){0};
}

int emberq_port_seal(emberq_port *port)
{
    if (!port || is_log(port))
        return fail_plainly(-EINVAL, port ? "a log has no stream to seal" : "the port is NULL");
    return emberq_seal(port->queue);
}

void emberq_port_stop(emberq_port *port)
{
    if (!port || !handle_is_usable(port->queue))
        return;
    seat_set_port_status(port->queue->writer.seat, ECANCELED);
    if (port->feeder.queue)
        feeder_stop(&port->feeder);
}

/* How far a push port's kernels, of any release, have taken room, if the runtime can tell. */
static bool download_reserved(const emberq_port *port, uint64_t *reserved)
{
    const emberq_runtime *runtime = &port->runtime;
    struct emberq_port_state *copy = runtime->download ? calloc(1, port->state_size) : NULL;
    bool is_known =
        copy && !runtime->download(runtime->context, port->gpu.state, copy, port->state_size);

    if (is_known)
        *reserved = port->gpu.base + EMBERQ_POSITION(copy->taken);
    free(copy);
    return is_known;
}

static void finish(emberq_port *port, bool may_call_runtime)
{
    if (!port || !handle_is_usable(port->queue) || port->finished)
        return;
    store_relaxed(&port->finished, true);
    emberq_port_stop(port);
    if (port->feeder.queue)
        feeder_finish(&port->feeder);

    uint64_t reserved;
    bool is_known = may_call_runtime && has_ring(port) && download_reserved(port, &reserved);

    if (port->region)
        region_close(&port->queue->file, port->region, is_known ? &reserved : NULL);
    if (port->inbox)
        region_close(&port->queue->file, port->inbox, NULL);

    /* From here on its death would cost nobody a message. */
    store_relaxed(&port->queue->writer.seat->role, 0);
}

void emberq_port_finish(emberq_port *port)
{
    finish(port, false);
}

void emberq_port_close(emberq_port *port)
{
    if (!port)
        return;

    const emberq_runtime *runtime = &port->runtime;

    /* Unregistering waits for running kernels, and their lines belong to the run. */
    if (!is_log(port))
        finish(port, true);

    /* A GPU's runtime does not survive a fork. */
    if (!port->queue || handle_is_usable(port->queue)) {
        if (port->cells)
            runtime->unmap(runtime->context, port->filler->cells);
        if (port->filler && port->filler->cells)
            cells_free(port->filler->cells, port->filler->slots, port->filler->outbox.room);
        if (port->box)
            runtime->unmap(runtime->context, port->inbox->data);
        if (port->gpu.data)
            runtime->unmap(runtime->context, port->region->data);
        if (port->queue && port->tables)
            runtime->unmap(runtime->context, port->queue->file.shared);
        if (port->gpu.state)
            runtime->release(runtime->context, port->gpu.state);
    }
    finish(port, false);
    emberq_close(port->queue);
    free((void *)port->host.state);
    feeder_free(&port->feeder);
    free(port->filler);
    free(port);
}
