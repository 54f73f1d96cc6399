/* Who is asking, as the kernel tells it, and what they may do with a queue. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct peer {
    pid_t pid;       /* 0 if it is not known */
    bool is_assumed; /* the system has given the daemon's own identity */
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
};

/* Each class has both of read and write, or neither. */
struct access {
    uid_t uid;
    gid_t gid;
    mode_t mode;
};

/* Older gVisor answers SO_PEERCRED with the identity of whoever asks. */
bool peers_are_assumed(void);

/* Then nobody else may be able to reach the socket. */
bool folder_is_private(int folder);

#define ASSUMED_PEERS_RULE                                                                         \
    "this system does not say who a client is (SO_PEERCRED, as on older gVisor), so nobody else "  \
    "may reach the socket; give %.160s to the daemon's user, with mode 0700"

int peer_identify(struct peer *peer, int socket);
void peer_forget(struct peer *peer);

bool peer_is_in_group(const struct peer *peer, gid_t gid);
bool peer_may_open(const struct peer *peer, const struct access *access);

/* Purging, deleting and replacing. */
bool peer_may_manage(const struct peer *peer, const struct access *access);
