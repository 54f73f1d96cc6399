/* A log's port: a run in the log's file, and the lines that the CPU writes to it. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EMBERQ_LOG_LANES_GO_ALONE
#include <emberq/detail/log_write.h>

#include "api/error.h"
#include "api/port_parts.h"
#include "core/run.h"

static void describe_side(emberq_port *port, emberq_gpu *side, enum side which)
{
    side->layout = EMBERQ_LAYOUT_VERSION;
    side->base = (uintptr_t)port;
    side->size = port->region->run.size / LOG_CELL_BYTES;
    side->salt = side_salt(port->region->run.salt, which);
}

static int start_log(emberq_port *port, const char *name, const emberq_port_options *options)
{
    const char *named = name ? name : getenv("EMBERQ_LOG");

    if (!name && (!named || !*named)) {
        port->gpu.direction = 0;
        return 0;
    }
    if (!name_is_valid(named))
        return fail(-EINVAL, "'%.80s' is no name for a log, which is not a file; " NAME_RULE,
                    named);

    int error = port_allocate_state(port, options, sizeof(struct emberq_log_state));

    if (!error)
        error = handle_open(&port->queue, named, options->queue, EMBERQ_KIND_LOG);
    if (error)
        return error;
    store_relaxed(&port->queue->writer.seat->role, EMBERQ_PUSH | EMBERQ_ROLE_GPU);
    error = handle_attach(
        port->queue, options->ring_size ? options->ring_size : port->queue->file.header.ring_size,
        0, &port->region);
    if (!error)
        error = port_map(port, options, run_side(port->region, SIDE_KERNELS),
                         side_length(port->region->run.size), &port->gpu.data);
    if (error)
        return error;
    port->host.state = (uintptr_t)calloc(1, sizeof(struct emberq_log_state));
    port->host.data = (uintptr_t)run_side(port->region, SIDE_HOST);
    describe_side(port, &port->gpu, SIDE_KERNELS);
    describe_side(port, &port->host, SIDE_HOST);
    return port->host.state ? 0 : fail_out_of_memory();
}

int emberq_log_open_with(emberq_port **port, const char *name, const emberq_port_options *options,
                         const emberq_runtime *runtime)
{
    return port_open(port, name, EMBERQ_DIRECTION_LOG, options, runtime, start_log);
}

static uint32_t own_thread(void)
{
    static _Thread_local uint32_t thread;
    static _Thread_local uint32_t generation;

    if (!thread || generation != process_generation) {
        thread = (uint32_t)syscall(SYS_gettid);
        generation = process_generation;
    }
    return thread;
}

/* The child of a fork does not have the run mapped, and one that has ended may be gone. */
void emberq_host_log(const emberq_gpu *log, const struct emberq_log_site *site,
                     const struct emberq_log_argument *arguments, emberq_u32 count)
{
    const emberq_port *port = (const emberq_port *)log->base;
    struct emberq_place place = emberq_raw_place();
    bool is_lane = place.width > 1;
    int lengths[EMBERQ_LOG_MOST_ARGUMENTS];

    if (!handle_is_usable(port->queue) || load_relaxed(&port->finished))
        return;
    emberq_log_write(
        is_lane ? log : &port->host, site, arguments, lengths,
        lesser(count, EMBERQ_LOG_MOST_ARGUMENTS),
        is_lane ? EMBERQ_LOG_PLACE(place.block, place.thread)
                : EMBERQ_LOG_PLACE(side_count(port->region, SIDE_KERNELS).written, own_thread()));
}
