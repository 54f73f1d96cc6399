/* The kernels of the binding's tests, on the host back end. */
#include <stdio.h>
#include <string.h>

#include <emberq/gpu.h>
#include <emberq/log.h>

int run_doubling(const void *in, const void *out);
int run_greeting(const void *log);
int run_modifying(const void *port);
int run_asking(const void *port, uint32_t count, int *results);
int run_answering(const void *port, uint32_t size);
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

struct questions {
    emberq_gpu port;
    int *results;
};

EMBERQ_KERNEL(asking, struct questions, questions)
{
    uint32_t number = emberq_block_thread();
    uint32_t reply[4096], size = 0;
    int error = emberq_gpu_call(questions.port, &number, sizeof number, reply, sizeof reply, &size,
                                60000000000L);

    questions.results[number] = error ? error : (int)reply[size / sizeof *reply - 1];
}

struct answers {
    emberq_gpu port;
    uint32_t size;
};

EMBERQ_KERNEL(answering, struct answers, answers)
{
    emberq_gpu_message request;
    uint32_t reply[4096] = {0};
    int result;

    EMBERQ_FOR_EACH (answers.port, &request, &result) {
        reply[0] = 2 * *(const uint32_t *)request.data;
        if (emberq_gpu_reply(answers.port, &request, reply, answers.size, 0))
            emberq_gpu_ack(answers.port, &request);
    }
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

/* Each thread calls with its index. Its result is the reply's last number, or the error. */
int run_asking(const void *port, uint32_t count, int *results)
{
    struct questions questions;
    emberq_stream stream;

    memcpy(&questions.port, port, sizeof questions.port);
    questions.results = results;
    return emberq_stream_create(&stream) ||
           wait_for(EMBERQ_LAUNCH(stream, asking, 1, count, &questions), stream);
}

/* Replies with twice each number, padded to `size` bytes, until the stream ends. */
int run_answering(const void *port, uint32_t size)
{
    struct answers answers = {.size = size};
    emberq_stream stream;

    memcpy(&answers.port, port, sizeof answers.port);
    return emberq_stream_create(&stream) ||
           wait_for(EMBERQ_LAUNCH(stream, answering, 1, 4, &answers), stream);
}

int polls_busily(const void *port)
{
    emberq_gpu gpu;

    memcpy(&gpu, port, sizeof gpu);
    return !!((gpu.direction == EMBERQ_POP ? gpu.salt : gpu.arena) & EMBERQ_EXTRA_BUSY_POLL);
}
