/*
 * collatz LIMIT CHAINS [PROGRESS]: the cookbook's kernel. It follows the Collatz sequence of each
 * number below LIMIT, and posts the long ones to CHAINS and its progress to PROGRESS while it runs.
 * Then it seals both.
 */
#include <emberq/gpu.h>

#define BLOCK_THREADS 64
#define BLOCK_NUMBERS 8192
#define LONG_CHAIN 335
#define MAX_LIMIT 10000000000UL /* no sequence that starts below it leaves 64 bits */

struct chain {
    uint64_t start;
    uint64_t peak;
    uint32_t steps;
};

struct progress {
    uint32_t done, total;
};

struct tally {
    uint32_t threads_done;
    int error;
};

struct job {
    emberq_gpu chains, progress;
    struct tally *tally;
    uint64_t limit;
    uint32_t blocks;
    int has_progress;
};

EMBERQ_DEVICE_FN void note_failure(struct tally *tally, int result)
{
    if (result < 0)
        emberq_atomic_store(&tally->error, result, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

EMBERQ_KERNEL(collatz, struct job, job)
{
    uint64_t first = (uint64_t)emberq_block_index() * BLOCK_NUMBERS;

    for (uint64_t start = first + emberq_block_thread();
         start < first + BLOCK_NUMBERS && start < job.limit; start += BLOCK_THREADS) {
        struct chain chain = {start, start, 0};

        for (uint64_t n = start; n > 1; chain.steps++) {
            n = n % 2 ? 3 * n + 1 : n / 2;
            chain.peak = n > chain.peak ? n : chain.peak;
        }
        if (chain.steps >= LONG_CHAIN)
            note_failure(job.tally, emberq_gpu_push_value(job.chains, &chain, EMBERQ_FOREVER));
    }

    uint32_t threads =
        emberq_atomic_add(&job.tally->threads_done, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE) + 1;
    struct progress progress = {threads / BLOCK_THREADS, job.blocks};

    if (job.has_progress && threads % BLOCK_THREADS == 0)
        note_failure(job.tally, emberq_gpu_push_value(job.progress, &progress, EMBERQ_FOREVER));
}

static void must(const char *failure)
{
    if (!failure)
        return;
    fprintf(stderr, "collatz: %s\n", failure);
    exit(1);
}

static emberq_gpu outlet_open(emberq_port **port, const char *name)
{
    must(emberq_port_open(port, name, EMBERQ_PUSH, NULL) < 0 ? emberq_error() : NULL);
    return emberq_port_gpu(*port);
}

static void outlet_seal(emberq_port *port)
{
    must(emberq_port_seal(port) < 0 ? emberq_error() : NULL);
    emberq_port_close(port);
}

static void run(struct job *job)
{
    struct tally tally = {0, 0};
    emberq_stream stream;
    void *memory;

    must(emberq_stream_create(&stream));
    must(emberq_device_allocate(&memory, sizeof tally));
    job->tally = (struct tally *)memory;
    must(emberq_stream_copy(stream, memory, &tally, sizeof tally));
    must(EMBERQ_LAUNCH(stream, collatz, job->blocks, BLOCK_THREADS, job));
    must(emberq_stream_copy(stream, &tally, memory, sizeof tally));
    must(tally.error ? "a queue refused a message; create it again and rerun" : NULL);
    emberq_device_free(memory);
    emberq_stream_destroy(stream);
}

int main(int argc, char **argv)
{
    static struct job job;
    emberq_port *chains = NULL, *progress = NULL;
    char *rest = NULL;

    job.limit = argc == 3 || argc == 4 ? strtoull(argv[1], &rest, 10) : 0;
    if (!job.limit || job.limit > MAX_LIMIT || *rest) {
        fprintf(stderr, "usage: collatz LIMIT CHAINS [PROGRESS], with LIMIT from 1 to %lu\n",
                MAX_LIMIT);
        return 2;
    }
    job.blocks = (uint32_t)((job.limit - 1) / BLOCK_NUMBERS + 1);
    job.has_progress = argc == 4;
    job.chains = outlet_open(&chains, argv[2]);
    if (job.has_progress)
        job.progress = outlet_open(&progress, argv[3]);
    run(&job);
    outlet_seal(chains);
    if (job.has_progress)
        outlet_seal(progress);
    return 0;
}
