/* The daemon's folder: making it, being its only daemon, and listening there. */
#pragma once

#include <stdbool.h>

struct home {
    char *path; /* absolute */
    int folder;
    int pid_file; /* locked for as long as this daemon lives */
    int listener;
    bool owns_socket;
};

/*
 * `given` may be NULL. `listener` is a socket that the service manager passed, or -1. Logs why if
 * it fails; close the home either way.
 */
bool home_open(struct home *home, const char *given, int listener);

/* Writes the pid file, which tells others that the daemon serves. */
void home_announce(struct home *home);

void home_close(struct home *home);
