/* The kernels of the binding's tests, on the host back end. */
#include <stdio.h>
#include <string.h>

#include <emberq/gpu.h>
#include <emberq/log.h>

int run_doubling(const void *in, const void *out);
int run_greeting(const void *log);
int run_modifying(const void *port);
int polls_busily(const void *port);

struct relay {
    emberq_gpu in, out;
};

EMBERQ_KERNEL(doubling, struct relay, relay)
{
    for (int result = 0; result == 0 || result == -EAGAIN;) {
        uint32_t number = 0;

        result = emberq_gpu_pop(relay.in, &number, sizeof number, NULL, 60000000000L);
        number *= 2;
        if (result == 0)
            result = emberq_gpu_push(relay.out, &number, sizeof number, 60000000000L);
    }
}

EMBERQ_KERNEL(greeting, emberq_gpu, log)
{
    EMBERQ_LOG(log, "hello from %s", "C");
}

EMBERQ_KERNEL(modifying, emberq_gpu, port)
{
    emberq_atomic_add((emberq_u64 *)port.data, 0, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

static int wait_for(const char *launch_failure, emberq_stream stream)
{
    const char *failure = launch_failure ? launch_failure : emberq_stream_wait(stream);

    if (failure)
        fprintf(stderr, "%s\n", failure);
    emberq_stream_destroy(stream);
    return failure != NULL;
}

/* Pushes twice each number that it pops, until the stream ends or the port is stopped. */
int run_doubling(const void *in, const void *out)
{
    struct relay relay;
    emberq_stream stream;

    memcpy(&relay.in, in, sizeof relay.in);
    memcpy(&relay.out, out, sizeof relay.out);
    return emberq_stream_create(&stream) ||
           wait_for(EMBERQ_LAUNCH(stream, doubling, 1, 64, &relay), stream);
}

int run_greeting(const void *log)
{
    emberq_gpu gpu;
    emberq_stream stream;

    memcpy(&gpu, log, sizeof gpu);
    return emberq_stream_create(&stream) ||
           wait_for(EMBERQ_LAUNCH(stream, greeting, 1, 2, &gpu), stream);
}

/* Does a read-modify-write on the port's ring, as no kernel may. */
int run_modifying(const void *port)
{
    emberq_gpu gpu;
    emberq_stream stream;

    memcpy(&gpu, port, sizeof gpu);
    return emberq_stream_create(&stream) ||
           wait_for(EMBERQ_LAUNCH(stream, modifying, 1, 1, &gpu), stream);
}

int polls_busily(const void *port)
{
    emberq_gpu gpu;

    memcpy(&gpu, port, sizeof gpu);
    return !!((gpu.direction == EMBERQ_POP ? gpu.salt : gpu.arena) & EMBERQ_EXTRA_BUSY_POLL);
}
