#include "bench/trial/private.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/daemon.h"

#define IDLE_RING (64 * 1024)

static void daemon_end(void)
{
    test_daemon_teardown(NULL);
}

/* This program is BUILD/bench/trial, and runs the daemon of the same build. */
static void daemon_start(void)
{
    char path[PATH_MAX] = "";

    require(readlink("/proc/self/exe", path, sizeof path - 1) > 0, "/proc/self/exe");
    setenv("EMBERQ_BUILD", dirname(dirname(path)), 1);
    atexit(daemon_end);
    if (test_daemon_setup(NULL) < 0)
        fail("cannot start %s/bin/emberqd: run make", getenv("EMBERQ_BUILD"));
}

static void create(const char *name, uint64_t ring_size, uint32_t flags)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    if (!test_daemon_pid())
        daemon_start();
    options.ring_size = ring_size;
    options.flags = flags;
    granted(emberq_create(name, &options));
}

void private_create(const char *name, uint64_t ring_size)
{
    create(name, ring_size, 0);
}

void private_create_calls(const char *name, uint64_t ring_size)
{
    create(name, ring_size, EMBERQ_KIND_CALLS);
}

emberq *private_open(const char *name, uint32_t role)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;
    emberq *queue;

    options.flags = EMBERQ_NO_CREATE;
    options.role = role;
    checked(emberq_open(&queue, name, &options));
    return queue;
}

void private_crowd(const char *name)
{
    for (uint64_t i = 0; i < settings.queues; i++) {
        char idle[32];

        snprintf(idle, sizeof idle, "idle-%lu", i);
        private_create(idle, IDLE_RING);
    }

    /* Each is used once, so that it owns whatever a working handle does, and stays open. */
    for (uint64_t i = 0; i < settings.handles; i++) {
        emberq *queue = private_open(name, EMBERQ_PUSH | EMBERQ_POP);
        char byte = 0;

        checked(emberq_push(queue, &byte, 1, 0));
        checked(emberq_pop(queue, &byte, 1, NULL, 0));
    }
}
