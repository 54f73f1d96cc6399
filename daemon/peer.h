/* Who is asking, as the kernel tells it, and what they may do with a queue. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct peer {
    pid_t pid;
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

int peer_identify(struct peer *peer, int socket);
void peer_forget(struct peer *peer);

bool peer_is_in_group(const struct peer *peer, gid_t gid);
bool peer_may_open(const struct peer *peer, const struct access *access);

/* Purging, deleting and replacing. */
bool peer_may_manage(const struct peer *peer, const struct access *access);
