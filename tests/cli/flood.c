/*
 * flood QUEUE SIZE [stall]: a kernel that pushes messages of SIZE bytes for ever. With "stall",
 * another is first left between its reservation and its stamp, until the end of stdin.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <emberq/gpu.h>

struct job {
    emberq_gpu queue;
    const void *data;
    uint32_t size;
    bool once;
};

static atomic_bool is_stalled;

EMBERQ_KERNEL(flood, struct job, job)
{
    while (emberq_gpu_push(job.queue, job.data, job.size, EMBERQ_FOREVER) == 0 && !job.once)
        continue;
}

/* The load is tried again on return, so it faults until its page has been made readable. */
static void on_fault(int signal)
{
    (void)signal;
    is_stalled = true;
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void *launch(emberq_port *port, uint32_t size, bool stall)
{
    void *data =
        mmap(NULL, size, stall ? PROT_NONE : PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct job job = {emberq_port_gpu(port), data, size, stall};
    emberq_stream stream;

    if (data == MAP_FAILED || emberq_stream_create(&stream) ||
        EMBERQ_LAUNCH(stream, flood, 1, 1, &job))
        abort();
    while (stall && !is_stalled)
        emberq_gpu_sleep(100000);
    return data;
}

int main(int argc, char **argv)
{
    emberq_port *port;

    if (argc < 3 || emberq_port_open(&port, argv[1], EMBERQ_PUSH, NULL) < 0) {
        fprintf(stderr, "flood: %s\n", argc < 3 ? "wrong usage" : emberq_error());
        return 1;
    }
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);

    uint32_t size = (uint32_t)strtoul(argv[2], NULL, 10);
    void *unreadable = argc > 3 ? launch(port, size, true) : NULL;

    launch(port, size, false);
    while (getchar() != EOF)
        continue;
    if (unreadable)
        mprotect(unreadable, size, PROT_READ);
    for (;;)
        pause();
}
