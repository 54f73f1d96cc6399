#include "peer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Anywhere else, a socket that is not connected has no peer. */
bool peers_are_assumed(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct peer peer = {0};

    peer_identify(&peer, fd);
    peer_forget(&peer);
    close(fd);
    return peer.is_assumed;
}

bool folder_is_private(int folder)
{
    struct stat status;

    return fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IXGRP | S_IXOTH));
}

int peer_identify(struct peer *peer, int socket)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return -errno;
    *peer = (struct peer){.pid = credentials.pid, .uid = credentials.uid, .gid = credentials.gid};
    peer->is_assumed = peer->pid == getpid();
    if (peer->is_assumed)
        peer->pid = 0; /* or no seat would be its client's after a restart */

    /* Asked with no room, the kernel says how much it needs. */
    size = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0 || errno != ERANGE)
        return 0;
    peer->groups = malloc(size);
    if (!peer->groups)
        return -ENOMEM;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer->groups, &size) == 0)
        peer->group_count = size / sizeof *peer->groups;
    return 0;
}

void peer_forget(struct peer *peer)
{
    free(peer->groups);
}

bool peer_is_in_group(const struct peer *peer, gid_t gid)
{
    for (size_t i = 0; i < peer->group_count; i++)
        if (peer->groups[i] == gid)
            return true;
    return peer->gid == gid;
}

bool peer_may_open(const struct peer *peer, const struct access *access)
{
    return peer_may_manage(peer, access) ||
           access->mode & (peer_is_in_group(peer, access->gid) ? S_IWGRP : S_IWOTH);
}

bool peer_may_manage(const struct peer *peer, const struct access *access)
{
    return peer->uid == 0 || peer->uid == access->uid;
}
