/* Where the daemon's folder is, and what it holds. The daemon, library and command all ask here. */
#pragma once

#include <stdbool.h>

#define FOLDER_SYSTEM "/run/emberq"
#define FOLDER_CANDIDATES 3

#define QUEUE_SUFFIX ".queue"
#define ACCESS_SUFFIX ".access"
#define DRAFT_PREFIX ".draft-" /* a queue's file until it is complete */

/* A daemon that was killed a moment ago may not have let go of its lock and its socket yet. */
#define FOLDER_TRIES 50
#define FOLDER_RETRY_MS 10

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

/* Each returns a socket that does not block, or a negative errno. The path may be of any length. */
int folder_bind(const char *path);
int folder_connect(const char *path);

/* It asks by connecting, which makes a service manager start its daemon. */
bool folder_has_listener(const char *path);

/* The rest take a descriptor of the folder. */

/* Returns the pid file, locked, or a negative errno: -EBUSY if that many tries found it in use. */
int folder_lock(int folder, int tries);

/* Leaves any other kind of file of that name alone. */
void folder_remove_socket(int folder);
