/*
 * Launching on the host back end. A launch returns at once. Its own thread waits for the launch
 * before it in the stream, then starts a thread for each resident wave and waits for those.
 */
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include <emberq/detail/backend.h>

#include "common/units.h"
#include "emulator/wave.h"

#define DEFAULT_WIDTH 32
#define DEFAULT_WAVES 4
#define MAX_WAVES 256
#define MAX_BLOCK_THREADS 1024
#define ARGUMENT_ALIGN 64

struct launch {
    struct grid grid;
    struct launch *previous;
    pthread_t thread;
    uint32_t resident_waves;
    alignas(ARGUMENT_ALIGN) unsigned char argument[];
};

struct emberq_host_stream {
    struct launch *last;
};

struct worker {
    pthread_t thread;
    struct block *block;
    uint32_t number;
    bool started;
};

/* An unset variable gives `fallback`, and one that is no number gives UINT64_MAX. */
static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    uint64_t value = 0;

    if (!text || !*text)
        return fallback;
    return units_parse_count(text, &value) ? value : UINT64_MAX;
}

const char *emberq_host_describe(emberq_u32 *width, emberq_u32 *resident_waves)
{
    uint64_t lanes = setting("EMBERQ_WAVE_WIDTH", DEFAULT_WIDTH);
    uint64_t waves = setting("EMBERQ_HOST_WAVES", DEFAULT_WAVES);

    if (lanes != 32 && lanes != 64)
        return "EMBERQ_WAVE_WIDTH must be 32 or 64";
    if (waves < 1 || waves > MAX_WAVES)
        return "EMBERQ_HOST_WAVES must be a number from 1 to 256";
    if (setting("EMBERQ_HOST_STRICT", 0) > 1)
        return "EMBERQ_HOST_STRICT must be 0 or 1";
    *width = (emberq_u32)lanes;
    *resident_waves = (emberq_u32)waves;
    return NULL;
}

static void *worker_main(void *argument)
{
    const struct worker *worker = argument;

    wave_serve(worker->block, worker->number);
    return NULL;
}

static void worker_start(struct worker *worker, struct block *block, uint32_t number)
{
    *worker = (struct worker){.block = block, .number = number};
    worker->started = pthread_create(&worker->thread, NULL, worker_main, worker) == 0;
    if (!worker->started) {
        grid_fail(block->grid, "cannot start a thread for each wave; lower EMBERQ_HOST_WAVES");
        block_drop_wave(block);
    }
}

/* A block is resident as a whole, so there is room for one however many waves it has. */
static void grid_run(struct grid *grid, uint32_t resident_waves)
{
    struct block blocks[MAX_WAVES];
    struct worker workers[MAX_WAVES];
    uint32_t waves = (grid->threads + grid->width - 1) / grid->width;
    uint32_t places = resident_waves > waves ? resident_waves / waves : 1;

    if (places > grid->blocks)
        places = grid->blocks;
    for (uint32_t i = 0; i < places; i++)
        block_init(&blocks[i], grid, waves);
    for (uint32_t i = 0; i < places * waves; i++)
        worker_start(&workers[i], &blocks[i / waves], i % waves);
    for (uint32_t i = 0; i < places * waves; i++)
        if (workers[i].started)
            pthread_join(workers[i].thread, NULL);
    for (uint32_t i = 0; i < places; i++)
        block_destroy(&blocks[i]);
}

/* Waits for a launch, frees it and returns its fault. */
static const char *launch_reap(struct launch *launch)
{
    if (!launch)
        return NULL;
    pthread_join(launch->thread, NULL);

    const char *fault = launch->grid.fault;

    free(launch);
    return fault;
}

static void *launch_main(void *argument)
{
    struct launch *launch = argument;

    launch->grid.fault = launch_reap(launch->previous);
    if (!launch->grid.fault)
        grid_run(&launch->grid, launch->resident_waves);
    return NULL;
}

/* The program's signals go to its own threads, as they do with a GPU. Faults stay with a lane. */
static bool launch_start(struct launch *launch)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t blocked;
    sigset_t before;

    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);

    int error = pthread_create(&launch->thread, NULL, launch_main, launch);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error == 0;
}

const char *emberq_host_launch(struct emberq_host_stream *stream,
                               void (*kernel)(const void *argument), emberq_u32 blocks,
                               emberq_u32 threads, const void *argument, emberq_u64 argument_size)
{
    uint32_t width = 0;
    uint32_t resident_waves = 0;
    const char *failure = emberq_host_describe(&width, &resident_waves);
    void *memory = NULL;

    if (failure)
        return failure;
    if (!stream)
        return "a launch needs a stream from emberq_stream_create()";
    if (blocks == 0 || threads == 0 || threads > MAX_BLOCK_THREADS)
        return "a launch needs at least one block, of 1 to 1024 threads";
    if (posix_memalign(&memory, ARGUMENT_ALIGN, sizeof(struct launch) + argument_size) != 0)
        return "out of memory";

    struct launch *launch = memory;

    memcpy(launch->argument, argument, argument_size);
    launch->grid = (struct grid){
        .kernel = kernel,
        .argument = launch->argument,
        .blocks = blocks,
        .threads = threads,
        .width = width,
        .strict = setting("EMBERQ_HOST_STRICT", 0) == 1,
    };
    launch->previous = stream->last;
    launch->resident_waves = resident_waves;
    if (!launch_start(launch)) {
        free(launch);
        return "cannot start a thread for the launch; raise the limit on processes";
    }
    stream->last = launch;
    return NULL;
}

const char *emberq_host_stream_create(struct emberq_host_stream **stream)
{
    *stream = calloc(1, sizeof **stream);
    return *stream ? NULL : "out of memory";
}

const char *emberq_host_stream_wait(struct emberq_host_stream *stream)
{
    const char *fault = launch_reap(stream->last);

    stream->last = NULL;
    return fault;
}

void emberq_host_stream_destroy(struct emberq_host_stream *stream)
{
    if (stream)
        emberq_host_stream_wait(stream);
    free(stream);
}
