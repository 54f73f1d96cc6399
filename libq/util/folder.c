#include "util/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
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

int folder_socket_address(const char *path, struct sockaddr_un *address, int *keep)
{
    const int room = sizeof address->sun_path;

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    *keep = -1;
    if (snprintf(address->sun_path, room, "%s/socket", path) < room)
        return 0;
    *keep = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*keep < 0)
        return -errno;
    snprintf(address->sun_path, room, "/proc/self/fd/%d/socket", *keep);
    return 0;
}
