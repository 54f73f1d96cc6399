/* What calls add to ports: a call port's inbox, and the size of a box for either side. */
#include <inttypes.h>

#include "api/error.h"
#include "api/port_parts.h"
#include "core/inbox.h"

#define DEFAULT_ROOM (8 << 10)
#define DEFAULT_ROOMS_BYTES (8 << 20)

int port_fit_calls(const emberq_port *port, emberq_port_options *options)
{
    const struct emberq_header *header = &port->queue->file.header;
    uint64_t wanted = options->max_reply ? options->max_reply : DEFAULT_ROOM;

    if (wanted > MESSAGE_SIZE_MAX)
        return fail(-EINVAL, "a max_reply of %" PRIu64 " is over the fixed limit of %llu", wanted,
                    MESSAGE_SIZE_MAX);
    if (port->gpu.direction == EMBERQ_CALL && header_record_size(header) > EMBERQ_ADDRESS_SLOT)
        return fail(-EMSGSIZE,
                    "the records of queue '%s' are over the fixed limit of %lu bytes for a "
                    "kernel's request",
                    port->queue->name, EMBERQ_ADDRESS_SLOT);
    options->max_reply = round_up_to_power_of_two(wanted < ROOM_MIN ? ROOM_MIN : wanted);
    if (!options->prefetch)
        options->prefetch =
            lesser((DEFAULT_ROOMS_BYTES - 1) / options->max_reply + 1, DEFAULT_PREFETCH);
    if (!box_size_is_valid(options->max_reply, round_up_to_power_of_two(2ULL * options->prefetch)))
        return fail(-EINVAL,
                    "%u replies of %" PRIu64
                    " bytes are too much memory; lower prefetch or max_reply",
                    options->prefetch, options->max_reply);
    return 0;
}

/* The slots' words have room for as many as can have been asked for. */
size_t port_call_state_size(const emberq_port_options *options)
{
    return EMBERQ_GPU_STATE_SIZE +
           sizeof(uint64_t) *
               round_up_to_power_of_two(options->prefetch ? options->prefetch : DEFAULT_PREFETCH);
}

int port_add_inbox(emberq_port *port, const emberq_port_options *options)
{
    int error =
        handle_attach(port->queue, options->max_reply,
                      INBOX_KEY | round_up_to_power_of_two(options->prefetch), &port->inbox);

    return error ? error
                 : port_map(port, options, port->inbox->data, port->inbox->length, &port->box);
}

uint64_t port_box_extras(const struct emberq_box *box)
{
    return box->room ? (uint64_t)__builtin_ctz(box->room) << EMBERQ_EXTRA_ROOM_AT |
                           (uint64_t)__builtin_ctz(box->slots) << EMBERQ_EXTRA_SLOTS_AT
                     : 0;
}

void port_describe_inbox(emberq_port *port)
{
    emberq_gpu *gpu = &port->gpu;

    gpu->arena |= port->box | port_box_extras(&port->inbox->box);
    gpu->max_message = inbox_address(port->inbox) |
                       lesser(gpu->max_message - EMBERQ_ENVELOPE_BYTES, EMBERQ_ADDRESS_SLOT);
}
