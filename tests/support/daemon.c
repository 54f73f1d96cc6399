#include "support/daemon.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[64];
static pid_t daemon_pid;

/* The daemon writes its pid file once it serves. */
static bool is_ready(void)
{
    char path[PATH_MAX];
    char text[32] = "";

    snprintf(path, sizeof path, "%s/pid", folder);

    FILE *file = fopen(path, "re");

    if (!file)
        return false;

    bool ready = fgets(text, sizeof text, file) && strtol(text, NULL, 10) == daemon_pid;

    fclose(file);
    return ready;
}

int test_daemon_start(void)
{
    const char *build = getenv("EMBERQ_BUILD");
    char program[PATH_MAX];

    snprintf(program, sizeof program, "%s/bin/emberqd", build ? build : "build");
    daemon_pid = fork();
    if (daemon_pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl(program, "emberqd", "--dir", folder, "--quiet", (char *)NULL);
        perror(program);
        _exit(127);
    }
    while (daemon_pid > 0 && waitpid(daemon_pid, NULL, WNOHANG) == 0) {
        if (is_ready())
            return 0;
        usleep(1000);
    }
    daemon_pid = 0;
    return -1;
}

int test_daemon_stop(int signal)
{
    int status = 0;

    if (daemon_pid <= 0 || kill(daemon_pid, signal) < 0 || waitpid(daemon_pid, &status, 0) < 0)
        return -1;
    daemon_pid = 0;
    return status == 0 || (signal == SIGKILL && WIFSIGNALED(status)) ? 0 : -1;
}

pid_t test_daemon_pid(void)
{
    return daemon_pid;
}

int test_daemon_setup(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "/dev/shm/emberq-test-XXXXXX");
    if (!mkdtemp(folder) || setenv("EMBERQ_DIR", folder, 1) < 0)
        return -1;
    return test_daemon_start();
}

int test_daemon_teardown(void **state)
{
    int result = daemon_pid ? test_daemon_stop(SIGTERM) : 0;
    DIR *listing = opendir(folder);

    (void)state;
    if (!listing)
        return -1;
    for (struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    return rmdir(folder) < 0 ? -1 : result;
}
