/* Where other programs are, how to fork for one, and what this one is called. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct program {
    char path[PATH_MAX];
};

/* One of emberq's own, which are installed side by side. Without /proc the path is the bare name.
 */
struct program program_beside(const char *name);

/* Call before anything has moved the arguments. */
void program_note_arguments(int argc, char **argv);

/* fork(), for a child that is killed when this process ends. */
pid_t program_fork(void);

/* For a forked helper, which `pkill -f` must not take for its parent. It wipes the arguments. */
void program_rename(const char *name);

/* Whether execvp() would find it. */
bool program_exists(const char *name);

/* Why execvp() has failed with this errno, which alone can mislead. */
const char *program_failure(const char *name, int error);
