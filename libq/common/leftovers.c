#include "common/leftovers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <emberq/detail/layout.h>

#include "common/folder.h"

#define DIGITS "0123456789"

/* Reads the start of a plain file that has this suffix, and returns its length or -1. */
static ssize_t read_start(int folder, const char *file, const char *suffix, void *start,
                          size_t size)
{
    const char *dot = strrchr(file, '.');
    int fd = dot && !strcmp(dot, suffix)
                 ? openat(folder, file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                 : -1;
    ssize_t length = fd < 0 ? -1 : pread(fd, start, size, 0);

    if (fd >= 0)
        close(fd);
    return length;
}

bool leftover_is_draft(const char *file)
{
    size_t length = strlen(DRAFT_PREFIX);

    return !strncmp(file, DRAFT_PREFIX, length) && !file[length + strspn(file + length, DIGITS)];
}

/* "UID GID MODE", as in "1000 1000 0600". */
bool leftover_is_record(int folder, const char *file)
{
    char text[48] = "";
    int end = 0;
    ssize_t length = read_start(folder, file, ACCESS_SUFFIX, text, sizeof text - 1);

    return sscanf(text, "%*[0-9] %*[0-9] 0%*3[0-7]%n", &end) == 0 && end && end + 1 == length;
}

static bool has_magic(int folder, const char *file)
{
    uint64_t magic = 0;

    return read_start(folder, file, QUEUE_SUFFIX, &magic, sizeof magic) > 0 &&
           magic == EMBERQ_MAGIC;
}

static int remove_file(int folder, const char *file)
{
    return unlinkat(folder, file, 0) < 0 && errno != ENOENT ? -errno : 0;
}

static int remove_with_suffix(int folder, const char *file, const char *suffix)
{
    char name[NAME_MAX + sizeof ACCESS_SUFFIX];

    snprintf(name, sizeof name, "%.*s%s", (int)(strrchr(file, '.') - file), file, suffix);
    return remove_file(folder, name);
}

/* Either of a queue's two files vouches for the other, which may be damaged. */
static int remove_if_ours(int folder, const char *file)
{
    if (leftover_is_draft(file))
        return remove_file(folder, file);
    if (!has_magic(folder, file) && !leftover_is_record(folder, file))
        return 0;

    int error = remove_with_suffix(folder, file, QUEUE_SUFFIX);

    return error ? error : remove_with_suffix(folder, file, ACCESS_SUFFIX);
}

int leftovers_remove_queues(int folder)
{
    DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int error = 0;

    if (!listing)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int result = remove_if_ours(folder, entry->d_name);

        error = result ? result : error;
    }
    closedir(listing);
    return error;
}

/* The pid file is emberq's if the lock has just made it, or if it lies beside a socket. */
static int clear_locked(const char *path, int folder, int pid_file)
{
    int error = leftovers_remove_queues(folder);
    struct stat pid, socket;
    bool has_socket = fstatat(folder, "socket", &socket, 0) == 0 && S_ISSOCK(socket.st_mode);

    if (!folder_has_listener(path))
        folder_remove_socket(folder);
    if (fstat(pid_file, &pid) == 0 && !(pid.st_mode & (S_IRWXG | S_IRWXO)) &&
        (has_socket || !pid.st_size))
        unlinkat(folder, "pid", 0);
    close(pid_file);
    return error;
}

int leftovers_clear(const char *path)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0)
        return -errno;

    int pid_file = folder_lock(folder, FOLDER_TRIES);
    int error = pid_file < 0 ? pid_file : clear_locked(path, folder, pid_file);

    close(folder);
    return error;
}
