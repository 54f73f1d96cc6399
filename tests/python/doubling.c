/* The kernel of the binding's tests, on the host back end. */
#include <string.h>

#include <emberq/gpu.h>

int run_doubling(const void *in, const void *out);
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

/* Pushes twice each number that it pops, until the stream ends or the port is stopped. */
int run_doubling(const void *in, const void *out)
{
    struct relay relay;
    emberq_stream stream;

    memcpy(&relay.in, in, sizeof relay.in);
    memcpy(&relay.out, out, sizeof relay.out);
    if (emberq_stream_create(&stream))
        return 1;

    int failed = EMBERQ_LAUNCH(stream, doubling, 1, 64, &relay) || emberq_stream_wait(stream);

    emberq_stream_destroy(stream);
    return failed;
}

int polls_busily(const void *port)
{
    emberq_gpu gpu;

    memcpy(&gpu, port, sizeof gpu);
    return !!((gpu.direction == EMBERQ_POP ? gpu.salt : gpu.arena) & EMBERQ_EXTRA_BUSY_POLL);
}
