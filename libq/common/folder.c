#include "common/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

const char *folder_named(const char *given)
{
    if (!given || !*given)
        given = secure_getenv("EMBERQ_DIR");
    return given && *given ? given : NULL;
}

void folder_candidates(struct folder candidates[FOLDER_CANDIDATES])
{
    unsigned uid = geteuid();

    candidates[0].personal = candidates[1].personal = true;
    snprintf(candidates[0].path, sizeof candidates->path, "/run/user/%u/emberq", uid);
    snprintf(candidates[1].path, sizeof candidates->path, "/dev/shm/emberq-%u", uid);
    candidates[2] = (struct folder){FOLDER_SYSTEM, false};
}

struct folder folder_default(void)
{
    struct folder candidates[FOLDER_CANDIDATES];
    struct folder parent;

    folder_candidates(candidates);
    parent = candidates[0];
    *strrchr(parent.path, '/') = '\0';
    return candidates[access(parent.path, F_OK) == 0 ? 0 : 1];
}

const char *folder_distrust(const char *path)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return NULL;
    if (S_ISLNK(status.st_mode))
        return "is a symbolic link";
    if (!S_ISDIR(status.st_mode))
        return "is not a folder";
    if (status.st_uid != geteuid())
        return "belongs to another user";
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return "can be written to by other users";
    return NULL;
}

/* A path too long for an address is reached through a descriptor. */
static int join_socket(int fd, const char *path, bool binds)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int room = sizeof address.sun_path;
    int folder = -1;

    if (snprintf(address.sun_path, room, "%s/socket", path) >= room) {
        folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0)
            return -errno;
        snprintf(address.sun_path, room, "/proc/self/fd/%d/socket", folder);
    }

    int error =
        (binds ? bind : connect)(fd, (struct sockaddr *)&address, sizeof address) ? -errno : 0;

    if (folder >= 0)
        close(folder);
    return error;
}

static int open_socket(const char *path, bool binds)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int error = fd < 0 ? -errno : join_socket(fd, path, binds);

    if (error && fd >= 0)
        close(fd);
    return error ? error : fd;
}

int folder_bind(const char *path)
{
    return open_socket(path, true);
}

int folder_connect(const char *path)
{
    return open_socket(path, false);
}

bool folder_has_listener(const char *path)
{
    int fd = folder_connect(path);

    if (fd >= 0)
        close(fd);
    return fd >= 0 || fd == -EAGAIN;
}

/* Nobody else may read the file, since a reader could hold the lock. */
static int try_lock(int folder)
{
    int fd = openat(folder, "pid", O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct stat status;

    if (fd < 0)
        return -errno;

    /* With no name left, it is the file of a daemon that has just ended. */
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink)
        return fd;
    close(fd);
    return -EBUSY;
}

int folder_lock(int folder, int tries)
{
    int fd;

    while ((fd = try_lock(folder)) == -EBUSY && --tries)
        poll(NULL, 0, FOLDER_RETRY_MS);
    return fd;
}

void folder_remove_socket(int folder)
{
    struct stat status;

    if (fstatat(folder, "socket", &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISSOCK(status.st_mode))
        unlinkat(folder, "socket", 0);
}
