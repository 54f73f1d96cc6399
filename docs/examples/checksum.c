/*
 * checksum IN OUT: a persistent kernel. For each message of IN it pushes the CRC-32, a space and
 * the message to OUT, and only then acknowledges, so a crash loses nothing. When IN's stream ends,
 * it seals OUT. The results come in no particular order.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include <emberq/counter.h>
#include <emberq/gpu.h>

#define BLOCK_THREADS 64
#define MAX_THREADS 2048
#define PREFIX_SIZE 9

struct shared {
    uint32_t crc_table[256];
    int error; /* the first that any thread met */
    uint32_t size;
};

struct job {
    emberq_gpu in, out;
    struct shared *shared;
    emberq_counter *alarm; /* in host memory: asks the host to stop the ports */
};

struct __attribute__((aligned(16))) piece {
    uint64_t low, high;
};

/* A payload is aligned and padded, so it can cross the bus 16 bytes at a time. */
EMBERQ_DEVICE_FN uint32_t crc32_of(const uint32_t *table, const emberq_gpu_message *message)
{
    struct piece piece = {0, 0};
    uint32_t crc = ~0U;

    for (uint32_t i = 0; i < message->size; i++) {
        if (i % 16 == 0)
            piece = ((const struct piece *)message->data)[i / 16];
        crc = table[(crc ^ piece.low) & 255] ^ crc >> 8;
        piece.low = piece.low >> 8 | piece.high << 56;
        piece.high >>= 8;
    }
    return ~crc;
}

EMBERQ_DEVICE_FN void fail(const struct job *job, int error, uint32_t size)
{
    if (emberq_atomic_cas(&job->shared->error, 0, error, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE) ==
        0) {
        job->shared->size = size;
        emberq_counter_set(job->alarm, 1, EMBERQ_SCOPE_SYSTEM);
    }
}

EMBERQ_KERNEL(checksum, struct job, job)
{
    emberq_gpu_message message;
    int result = 0;

    EMBERQ_FOR_EACH (job.in, &message, &result) {
        uint32_t crc = crc32_of(job.shared->crc_table, &message);
        char prefix[PREFIX_SIZE];

        for (int i = 0; i < 8; i++)
            prefix[i] = "0123456789abcdef"[crc >> (28 - 4 * i) & 15];
        prefix[8] = ' ';
        result = emberq_gpu_push_gather(job.out, prefix, PREFIX_SIZE, message.data, message.size,
                                        EMBERQ_FOREVER);

        /* A nack would only pass it to the next thread. It goes back to IN with the port's end. */
        if (result < 0) {
            fail(&job, result, message.size);
            break;
        }
        emberq_gpu_ack(job.in, &message);
    }
    if (result != -EPIPE)
        fail(&job, result, 0);
}

static emberq_port *in, *out;
static volatile sig_atomic_t caught;

static void stop(int number)
{
    caught = number;
    emberq_port_stop(in);
    emberq_port_stop(out);
}

/* The other threads wait for input, so the host has to tell them that one has failed. */
static void *stop_on_alarm(void *alarm)
{
    emberq_counter_wait((emberq_counter *)alarm, 1, EMBERQ_FOREVER, EMBERQ_SCOPE_SYSTEM);
    emberq_port_stop(in);
    emberq_port_stop(out);
    return NULL;
}

static void on_signals(void (*handler)(int))
{
    struct sigaction action;

    memset(&action, 0, sizeof action);
    action.sa_handler = handler;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void check(const char *failure)
{
    if (failure) {
        fprintf(stderr, "checksum: %s\n", failure);
        exit(1);
    }
}

static void check_queue(int result)
{
    check(result < 0 ? emberq_error() : NULL);
}

/* Runs the kernel to its end, and leaves in `*shared` how that came about. */
static void run(const emberq_device_info *device, struct shared *shared)
{
    static emberq_counter alarm;
    struct job job = {emberq_port_gpu(in), emberq_port_gpu(out), NULL, NULL};
    uint32_t threads =
        device->resident_threads < MAX_THREADS ? device->resident_threads : MAX_THREADS;
    emberq_stream stream;
    pthread_t watcher;
    void *memory;

    for (uint32_t i = 0; i < 256; i++) {
        uint32_t crc = i;

        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        shared->crc_table[i] = crc;
    }
    check(emberq_device_map(&memory, &alarm, sizeof alarm));
    job.alarm = (emberq_counter *)memory;
    check(pthread_create(&watcher, NULL, stop_on_alarm, &alarm) ? "cannot start a thread" : NULL);
    check(emberq_device_allocate(&memory, sizeof *shared));
    job.shared = (struct shared *)memory;
    check(emberq_stream_create(&stream));
    check(emberq_stream_copy(stream, memory, shared, sizeof *shared));
    check(EMBERQ_LAUNCH(stream, checksum, (threads - 1) / BLOCK_THREADS + 1, BLOCK_THREADS, &job));
    check(emberq_stream_copy(stream, shared, memory, sizeof *shared));
    emberq_counter_set(&alarm, 1, EMBERQ_SCOPE_SYSTEM);
    pthread_join(watcher, NULL);
    emberq_stream_destroy(stream);
    emberq_device_unmap(&alarm);
    emberq_device_free(memory);
}

int main(int argc, char **argv)
{
    static struct shared shared;
    emberq_device_info device;

    if (argc != 3 || argv[1][0] == '-' || strcmp(argv[1], argv[2]) == 0) {
        fputs("usage: checksum IN OUT, with the names of two different queues\n", stderr);
        return 2;
    }
    check(emberq_device_describe(&device));
    check_queue(emberq_port_open(&out, argv[2], EMBERQ_PUSH, NULL));
    check_queue(emberq_port_open(&in, argv[1], EMBERQ_POP, NULL));

    on_signals(stop);
    run(&device, &shared);
    emberq_port_finish(out);
    emberq_port_finish(in);
    if (!shared.error)
        check_queue(emberq_port_seal(out));
    on_signals(SIG_DFL);
    emberq_port_close(out);
    emberq_port_close(in);

    if (shared.error == -ECANCELED)
        raise(caught);
    else if (shared.error == -EMSGSIZE)
        fprintf(stderr,
                "checksum: a result of %lu bytes is too large for '%s', so its input is back in "
                "'%s'; create '%s' with a larger --max-message\n",
                (unsigned long)shared.size + PREFIX_SIZE, argv[2], argv[1], argv[2]);
    else if (shared.error)
        fprintf(stderr, "checksum: '%s' or '%s' was %s; create it again and rerun\n", argv[1],
                argv[2], shared.error == -EIDRM ? "deleted" : "damaged");
    return shared.error != 0;
}
