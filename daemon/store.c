#include "store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "chore.h"
#include "common/leftovers.h"
#include "common/units.h"
#include "core/step.h"
#include "guard.h"
#include "log.h"
#include "seats.h"
#include "takeover.h"

size_t store_index_after(const struct store *store, const char *name)
{
    size_t low = 0;

    for (size_t high = store->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(store->queues[middle]->name, name) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct queue *store_find(const struct store *store, const char *name)
{
    size_t after = store_index_after(store, name);

    return after && !strcmp(store->queues[after - 1]->name, name) ? store->queues[after - 1] : NULL;
}

/* Also makes room for it in the list, so that entering it cannot fail. */
static struct queue *queue_new(struct store *store, const char *name, const struct access *access)
{
    if (store->count == store->capacity) {
        size_t capacity = 2 * store->capacity + 16;
        struct queue **grown = reallocarray(store->queues, capacity, sizeof(struct queue *));

        if (!grown)
            return NULL;
        store->queues = grown;
        store->capacity = capacity;
    }

    struct account *account = quota_account(&store->quota, access->uid);
    struct queue *queue = account ? malloc(sizeof *queue) : NULL;

    if (queue) {
        *queue = (struct queue){.folder = store->folder, .access = *access, .charge = {account, 0}};
        snprintf(queue->name, sizeof queue->name, "%s", name);
    }
    return queue;
}

static void enter(struct store *store, struct queue *queue)
{
    size_t index = store_index_after(store, queue->name);

    memmove(&store->queues[index + 1], &store->queues[index],
            (store->count++ - index) * sizeof(struct queue *));
    store->queues[index] = queue;
}

static int write_access(const struct store *store, const char *name, const struct access *access)
{
    int fd = openat(store->folder, queue_file_name(name, ACCESS_SUFFIX).text,
                    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    int error = 0;

    if (fd < 0 || dprintf(fd, "%u %u %04o\n", access->uid, access->gid, access->mode) < 0)
        error = -errno;
    if (fd >= 0)
        close(fd);
    return error;
}

/* Without a sound record, it fails and `access` stays as it is. */
static int read_access(const struct store *store, const char *name, struct access *access)
{
    int fd = openat(store->folder, queue_file_name(name, ACCESS_SUFFIX).text,
                    O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    char text[48] = "";

    if (fd < 0)
        return -errno;

    bool is_own = fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                  read(fd, text, sizeof text - 1) >= 0;
    char *rest = text;
    uint64_t uid = strtoull(rest, &rest, 10);
    uint64_t gid = strtoull(rest, &rest, 10);
    mode_t mode = strtoul(rest, &rest, 8) & 0666;

    close(fd);
    if (!is_own)
        return -EPERM;
    if (!mode || (uid | gid) > UINT32_MAX || rest[strspn(rest, " \t\r\n")])
        return -EBADMSG;
    *access = (struct access){uid, gid, mode};
    return 0;
}

/* A deletion is noted in the file's mode, which is out of its clients' reach. */
#define DELETED_MODE (S_ISVTX | 0600)

static bool was_being_deleted(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_mode & S_ISVTX;
}

static int condemn(void *file)
{
    file_condemn(file, EIDRM);
    return 0;
}

/* The queue need not be mapped, nor sound, and there may be no room to map more than its tables. */
static void tell_clients(struct queue *queue)
{
    struct emberq_header header;

    if (queue->mapping) {
        guard_run(condemn, &queue->mapping->file);
    } else if (header_read(&header, queue->remains) == 0) {
        struct emberq_shared *shared =
            mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, queue->remains, 0);

        if (shared == MAP_FAILED)
            return;
        guard_run(condemn, &(struct file){.shared = shared, .host.counters = shared->counters});
        munmap(shared, sizeof *shared);
    }
}

void store_remove(struct store *store, struct queue *queue)
{
    size_t after = store_index_after(store, queue->name);

    queue->remains = queue_take_file(queue);
    fchmod(queue->remains, DELETED_MODE);
    tell_clients(queue);
    STEP(delete_told);
    unlinkat(store->folder, queue_file_name(queue->name, QUEUE_SUFFIX).text, 0);
    STEP(delete_unlinked);
    unlinkat(store->folder, queue_file_name(queue->name, ACCESS_SUFFIX).text, 0);
    memmove(&store->queues[after - 1], &store->queues[after],
            (store->count-- - after) * sizeof(struct queue *));
    if (seats_are_taken(queue->remains))
        log_line(LOG_INFO, "queue '%s' keeps its %s until its clients have closed it", queue->name,
                 units_size(queue->charge.bytes).text);
    queue->removed = true;
    queue->next_deleted = store->deleted;
    store->deleted = queue;
    queue_release(queue);
}

static void free_deleted(struct queue **link)
{
    struct queue *queue = *link;

    *link = queue->next_deleted;
    chore_close(queue->remains, &queue->charge);
    free(queue);
}

void store_free_deleted(struct store *store)
{
    for (struct queue **link = &store->deleted; *link;) {
        if ((*link)->jobs || seats_are_taken((*link)->remains))
            link = &(*link)->next_deleted;
        else
            free_deleted(link);
    }
}

int store_adopt(struct store *store, const char *draft, int fd, const char *name,
                const struct access *access)
{
    struct queue *old = store_find(store, name);
    struct queue *queue = queue_new(store, name, access);

    if (!queue)
        return -ENOMEM;

    /* First, so that no crash leaves the old messages under the new access. */
    if (old)
        store_remove(store, old);

    int error = write_access(store, name, access);

    STEP(create_access_written);
    if (!error &&
        renameat(store->folder, draft, store->folder, queue_file_name(name, QUEUE_SUFFIX).text) < 0)
        error = -errno;
    if (error) {
        unlinkat(store->folder, queue_file_name(name, ACCESS_SUFFIX).text, 0);
        free(queue);
        return error;
    }
    STEP(create_named);
    enter(store, queue);
    takeover_inspect(queue, fd);
    return 0;
}

bool store_name_of(const char *file, const char *suffix, char name[NAME_MAX_LENGTH + 1])
{
    const char *dot = strrchr(file, '.');

    if (!dot || dot - file > NAME_MAX_LENGTH || strcmp(dot, suffix) != 0)
        return false;
    snprintf(name, NAME_MAX_LENGTH + 1, "%.*s", (int)(dot - file), file);
    return name_is_valid(name);
}

static bool is_shortage(int error)
{
    return error == -EMFILE || error == -ENFILE || error == -ENOMEM;
}

/* A shortage here would leave the daemon unable to serve at all, so it fails to start. */
static int load_queue(struct store *store, const char *name)
{
    struct access access = {geteuid(), getegid(), 0600};
    int error = read_access(store, name, &access);

    if (is_shortage(error))
        return error;
    if (error)
        log_line(LOG_WARNING,
                 "queue '%s' is now the daemon's user's alone: %s" ACCESS_SUFFIX ": %s", name, name,
                 error == -EBADMSG ? "not of the form \"UID GID MODE\", in ASCII"
                                   : strerror(-error));

    struct queue *queue = queue_new(store, name, &access);

    if (!queue)
        return -ENOMEM;
    enter(store, queue);

    int fd = queue_open_file(queue);

    if (is_shortage(fd))
        return fd;
    if (fd < 0) {
        queue_set_damage(queue, -EBADMSG, "its file cannot be opened: %s", strerror(-fd));
        return 0;
    }
    queue->is_due = takeover_inspect(queue, fd) == 0;
    if (queue->is_due && was_being_deleted(fd))
        store_remove(store, queue);
    close(fd);
    return 0;
}

static bool has_file(const struct store *store, const char *name)
{
    return faccessat(store->folder, queue_file_name(name, QUEUE_SUFFIX).text, F_OK, 0) == 0;
}

static int load_file(struct store *store, const char *file)
{
    char name[NAME_MAX_LENGTH + 1];

    if (store_name_of(file, QUEUE_SUFFIX, name))
        return load_queue(store, name);
    if (leftover_is_draft(file) ||
        (store_name_of(file, ACCESS_SUFFIX, name) && !has_file(store, name) &&
         leftover_is_record(store->folder, file)))
        unlinkat(store->folder, file, 0);
    return 0;
}

int store_open(struct store *store, const char *path, int folder, const struct limits *limits)
{
    struct dirent **files;
    int count = scandir(path, &files, NULL, alphasort);
    int error = 0;

    *store = (struct store){.path = path, .folder = folder, .quota.limits = *limits};
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        if (!error)
            error = load_file(store, files[i]->d_name);
        free(files[i]);
    }
    free(files);
    return error;
}

/* A file that is refused for good has no clients to tell, and need not be a queue at all. */
static void remove_queues(struct store *store)
{
    for (size_t i = store->count; i--;)
        if (!store->queues[i]->error || store->queues[i]->is_due)
            store_remove(store, store->queues[i]);

    int error = leftovers_remove_queues(store->folder);

    if (error)
        log_line(LOG_WARNING, "cannot remove every queue: %s", strerror(-error));
}

void store_close(struct store *store)
{
    if (store->is_doomed)
        remove_queues(store);
    for (size_t i = 0; i < store->count; i++) {
        queue_unmap(store->queues[i]);
        free(store->queues[i]);
    }
    while (store->deleted)
        free_deleted(&store->deleted);
    free(store->queues);
    quota_free(&store->quota);
}

uint64_t store_lost_bytes(const struct store *store)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < store->count; i++)
        if (!has_file(store, store->queues[i]->name))
            bytes += store->queues[i]->charge.bytes;
    return bytes;
}

bool store_sweep(struct store *store, bool only_suspected)
{
    bool suspicion = false;

    store_free_deleted(store);
    for (size_t i = 0; i < store->count; i++) {
        struct queue *queue = store->queues[i];

        if (!only_suspected)
            takeover_attempt(queue);
        if (!queue->mapping || (only_suspected && !queue_is_restless(queue)))
            continue;
        queue->suspicion -= queue->suspicion > 0;
        queue_use(queue, seats_sweep, NULL);
        queue_release(queue);
        suspicion |= queue_is_restless(queue);
    }
    return suspicion;
}
