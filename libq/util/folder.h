/* Where the daemon's folder is. The daemon, the library and `emberq doctor` all ask here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/un.h>

#define FOLDER_SYSTEM "/run/emberq"
#define FOLDER_CANDIDATES 3

struct folder {
    char path[48];
    bool personal; /* it must be a real folder of this user's */
};

/* `given` unless that is NULL or empty, else $EMBERQ_DIR likewise, else NULL. */
const char *folder_named(const char *given);

/* The default folders, in the order that clients try them. */
void folder_candidates(struct folder candidates[FOLDER_CANDIDATES]);

/* The default that the daemon uses. */
struct folder folder_default(void);

/* NULL if a personal folder is missing or safe to use; else what is wrong with it. */
const char *folder_distrust(const char *path);

/*
 * The address of the socket in a folder. A path too long for one is reached through `*keep`, a
 * descriptor to close afterwards; otherwise that is -1. Returns 0 or a negative errno.
 */
int folder_socket_address(const char *path, struct sockaddr_un *address, int *keep);
