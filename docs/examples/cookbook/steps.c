/*
 * steps QUEUE: a persistent kernel that serves a call queue until that is sealed. A request is a
 * number in decimal. Its reply is that number, a space and the steps of its Collatz sequence.
 */
#include <emberq/gpu.h>

#define BLOCKS 4
#define BLOCK_THREADS 64
#define MAX_DIGITS 10 /* no sequence that starts with so few leaves 64 bits */
#define REPLY_SIZE 32

struct job {
    emberq_gpu requests;
    int *error;
};

/* It is 0 for what is no number, or too long a one. */
EMBERQ_DEVICE_FN uint64_t number_in(const emberq_gpu_message *request)
{
    uint64_t number = 0;

    for (uint32_t i = 0; i < request->size; i++) {
        char digit = ((const char *)request->data)[i];

        if (i == MAX_DIGITS || digit < '0' || digit > '9')
            return 0;
        number = 10 * number + (uint64_t)(digit - '0');
    }
    return number;
}

/* Writes a number so that it ends at `end`, and returns where it begins. */
EMBERQ_DEVICE_FN char *write_before(char *end, uint64_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

EMBERQ_KERNEL(serve, struct job, job)
{
    emberq_gpu_message request;
    int result;

    EMBERQ_FOR_EACH (job.requests, &request, &result) {
        uint64_t start = number_in(&request), steps = 0;
        char text[REPLY_SIZE], *end = text + REPLY_SIZE;

        if (start == 0) {
            emberq_gpu_ack(job.requests, &request); /* with no reply, its caller gets an error */
            continue;
        }
        for (uint64_t n = start; n > 1; steps++)
            n = n % 2 ? 3 * n + 1 : n / 2;

        char *reply = write_before(end, steps);

        *--reply = ' ';
        reply = write_before(reply, start);
        result = emberq_gpu_reply(job.requests, &request, reply, (uint32_t)(end - reply),
                                  EMBERQ_FOREVER);
        if (result < 0)
            break;
    }
    if (result != -EPIPE)
        emberq_atomic_store(job.error, result, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

static void must(const char *failure)
{
    if (!failure)
        return;
    fprintf(stderr, "steps: %s\n", failure);
    exit(1);
}

int main(int argc, char **argv)
{
    emberq_options queue = EMBERQ_OPTIONS_INIT;
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_stream stream;
    emberq_port *port;
    void *memory;
    int error = 0;

    if (argc != 2 || argv[1][0] == '-') {
        fputs("usage: steps QUEUE\n", stderr);
        return 2;
    }
    queue.flags = EMBERQ_KIND_CALLS;
    options.queue = &queue;
    options.max_reply = REPLY_SIZE;
    must(emberq_stream_create(&stream));
    must(emberq_device_allocate(&memory, sizeof error));
    must(emberq_port_open(&port, argv[1], EMBERQ_POP, &options) < 0 ? emberq_error() : NULL);

    struct job job = {emberq_port_gpu(port), (int *)memory};

    must(emberq_stream_copy(stream, memory, &error, sizeof error));
    must(EMBERQ_LAUNCH(stream, serve, BLOCKS, BLOCK_THREADS, &job));
    must(emberq_stream_copy(stream, &error, memory, sizeof error));
    emberq_port_close(port);
    emberq_device_free(memory);
    emberq_stream_destroy(stream);
    must(error ? "the queue was deleted or damaged; create it again and rerun" : NULL);
    return 0;
}
