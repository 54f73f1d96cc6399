/*
 * iceoryx's C binding: a publisher that waits for a subscriber that polls, so nothing is dropped.
 *
 * Its daemon, RouDi, has fixed paths in /tmp and /dev/shm. The trial therefore moves into a mount
 * namespace with empty ones, where it cannot meet another RouDi and leaves nothing behind.
 */
#include "bench/trial/trial.h"

#if __has_include(<iceoryx_binding_c/publisher.h>)

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>

#define QUEUE_LENDS
#include "bench/trial/loops.h"

#define CAPACITY_MAX 256 /* of a subscriber's queue, fixed when iceoryx is built */
#define SPARE_CHUNKS 4   /* those being written and read, and the publisher's last */
#define CONFIG "/tmp/roudi.toml"
#define SOCKET "/tmp/roudi"
#define START_PATIENCE (30 * SECOND)

static pid_t roudi;

static size_t queue_capacity(void)
{
    size_t slots = ring_slots(settings.size);

    return slots < CAPACITY_MAX ? slots : CAPACITY_MAX;
}

static void file_write(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (file < 0 || write(file, text, strlen(text)) < 0)
        skip("no private place for RouDi: %s: %s", path, strerror(errno));
    close(file);
}

/* Users other than root may have a mount namespace inside a user namespace. */
static void become_owner(void)
{
    char users[32];
    char groups[32];

    snprintf(users, sizeof users, "0 %u 1", geteuid());
    snprintf(groups, sizeof groups, "0 %u 1", getegid());
    if (unshare(CLONE_NEWUSER) < 0)
        skip("a private RouDi needs root or user namespaces: %s", strerror(errno));
    file_write("/proc/self/uid_map", users);
    file_write("/proc/self/setgroups", "deny");
    file_write("/proc/self/gid_map", groups);
}

static void isolate(void)
{
    if (geteuid() != 0)
        become_owner();
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", "/tmp", "tmpfs", 0, NULL) < 0 ||
        mount("tmpfs", "/dev/shm", "tmpfs", 0, NULL) < 0)
        skip("a private RouDi needs a mount namespace: %s", strerror(errno));
}

static void roudi_end(void)
{
    kill(roudi, SIGKILL);
    waitpid(roudi, NULL, 0);
}

static void roudi_start(void)
{
    char config[256];
    int64_t deadline = now_ns() + START_PATIENCE;

    /* One pool serves both lanes of a round trip, where a lane holds one message at a time. */
    snprintf(config, sizeof config,
             "[general]\nversion = 1\n[[segment]]\n[[segment.mempool]]\nsize = %lu\ncount = %zu\n",
             settings.size, queue_capacity() + SPARE_CHUNKS);
    file_write(CONFIG, config);
    roudi = fork();
    require(roudi >= 0, "fork");
    if (roudi == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        dup2(STDOUT_FILENO, STDERR_FILENO);
        execlp("iox-roudi", "iox-roudi", "-c", CONFIG, "-m", "off", "-l", "off", (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    while (access(SOCKET, F_OK) < 0) {
        if (waitpid(roudi, NULL, WNOHANG) != 0 || now_ns() > deadline)
            skip("iox-roudi did not start: is the package iceoryx installed?");
        crew_nap(MILLISECOND);
    }
    atexit(roudi_end);
}

static void *create(unsigned lane)
{
    static char topics[][8] = {"there", "back"};

    if (!roudi) {
        isolate();
        roudi_start();
    }
    return topics[lane];
}

static void *subscribe(const char *topic)
{
    static iox_sub_storage_t storage;
    iox_sub_options_t options;

    iox_sub_options_init(&options);
    options.queueCapacity = queue_capacity();
    options.queueFullPolicy = QueueFullPolicy_BLOCK_PRODUCER;
    return iox_sub_init(&storage, "bench", "bench", topic, &options);
}

static void *publish(const char *topic)
{
    static iox_pub_storage_t storage;
    iox_pub_options_t options;

    iox_pub_options_init(&options);
    options.subscriberTooSlowPolicy = ConsumerTooSlowPolicy_WAIT_FOR_CONSUMER;

    iox_pub_t publisher = iox_pub_init(&storage, "bench", "bench", topic, &options);

    while (!iox_pub_has_subscribers(publisher))
        usleep(1000);
    return publisher;
}

static void *attach(void *topic, bool sending)
{
    static char name[32];

    if (!name[0]) {
        snprintf(name, sizeof name, "worker-%d", getpid());
        iox_set_loglevel(Iceoryx_LogLevel_Error);
        iox_runtime_init(name);
    }
    return sending ? publish(topic) : subscribe(topic);
}

HOT void *queue_reserve(void *end, size_t size)
{
    void *message;
    enum iox_AllocationResult result = iox_pub_loan_chunk(end, &message, size);

    if (result != AllocationResult_SUCCESS)
        fail("iox_pub_loan_chunk: error %d", result);
    return message;
}

HOT void queue_commit(void *end, void *message, size_t size)
{
    (void)size;
    iox_pub_publish_chunk(end, message);
}

HOT const void *queue_acquire(void *end, size_t size)
{
    const void *message;

    (void)size;
    return iox_sub_take_chunk(end, &message) == ChunkReceiveResult_SUCCESS ? message : NULL;
}

HOT void queue_release(void *end, const void *message)
{
    iox_sub_release_chunk(end, message);
}

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    void *message = queue_reserve(end, size);

    (void)count;
    memcpy(message, messages, size);
    queue_commit(end, message, size);
    return 1;
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    const void *message = queue_acquire(end, size);

    (void)count;
    if (!message)
        return 0;
    memcpy(messages, message, size);
    queue_release(end, message);
    return 1;
}

const struct contender iceoryx_contenders[] = {
    {"iceoryx", NULL, CAN_LEND, create, attach, work},
    {0},
};

#else
const struct contender iceoryx_contenders[] = {
    {.name = "iceoryx", .missing = "libiceoryx-binding-c-dev"},
    {0},
};
#endif
