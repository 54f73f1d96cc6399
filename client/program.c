#include "program.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/report.h"

static char *command_line;
static size_t command_line_size;

void program_note_arguments(int argc, char **argv)
{
    command_line = argv[0];
    for (int i = 0; i < argc && argv[i] == command_line + command_line_size; i++)
        command_line_size += strlen(argv[i]) + 1;
}

pid_t program_fork(void)
{
    pid_t parent = getpid();
    pid_t child = fork();

    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(STATUS_FAILED);
    return 0;
}

void program_rename(const char *name)
{
    prctl(PR_SET_NAME, name);
    if (command_line_size)
        strncpy(memset(command_line, 0, command_line_size), name, command_line_size - 1);
}

struct program program_beside(const char *name)
{
    struct program program;
    ssize_t size = readlink("/proc/self/exe", program.path, sizeof program.path - strlen(name) - 1);
    char *slash = size > 0 ? memrchr(program.path, '/', (size_t)size) : NULL;

    memcpy(slash ? slash + 1 : program.path, name, strlen(name) + 1);
    return program;
}

static bool is_program(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

bool program_exists(const char *name)
{
    const char *folders = getenv("PATH");

    if (strchr(name, '/'))
        return is_program(name);
    for (const char *folder = folders ? folders : "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        char path[PATH_MAX];

        snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", name);
        if (is_program(path))
            return true;
        folder += length;
        if (!*folder)
            return false;
    }
}

const char *program_failure(const char *name, int error)
{
    if (error == ENOENT && program_exists(name))
        return "its interpreter is missing; check its #! line, which must not end in CRLF";
    if (error == EACCES && !strchr(name, '/') && !program_exists(name))
        return "no such program on the PATH";
    return strerror(error);
}
