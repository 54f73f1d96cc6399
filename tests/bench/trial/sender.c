#include "bench/trial/sender.h"

#include <emberq/gpu.h>

#include "bench/trial/private.h"

struct sender sender_open(const char *name, bool through_port)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    struct sender sender = {0};

    options.ring_size = settings.ring;
    if (through_port)
        granted(emberq_port_open(&sender.port, name, EMBERQ_PUSH, &options));
    else
        sender.queue = private_open(name, EMBERQ_PUSH);
    return sender;
}

void sender_push(const struct sender *sender, const void *message, uint32_t size)
{
    if (!sender->port)
        checked(emberq_push(sender->queue, message, size, EMBERQ_FOREVER));
    else if (emberq_gpu_push(emberq_port_gpu(sender->port), message, size, EMBERQ_FOREVER) < 0)
        fail("the push port refused a message");
}
