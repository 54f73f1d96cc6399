/* emberq bridge: hands over to a program of its own, so that emberq itself links no NATS client. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "report.h"

#define PROGRAM "emberq-bridge"

static int bridge_run(const struct settings *settings)
{
    char path[PATH_MAX + sizeof PROGRAM];
    ssize_t size = readlink("/proc/self/exe", path, PATH_MAX);
    char *slash = size > 0 ? memrchr(path, '/', (size_t)size) : NULL;

    if (!slash)
        return report(STATUS_FAILED, "cannot find " PROGRAM " without /proc; run it directly");
    memcpy(slash + 1, PROGRAM, sizeof PROGRAM);
    if (settings->library.dir && setenv("EMBERQ_DIR", settings->library.dir, true) < 0)
        return report(STATUS_FAILED, "out of memory");

    /* The operands lie in argv, where the command's name has left a free place before them. */
    char **arguments = settings->operands - 1;

    arguments[0] = path;
    execv(path, arguments);
    if (errno == ENOENT)
        return report(STATUS_FAILED,
                      "the bridge is not installed: there is no %s; install libnats-dev, then "
                      "build and install emberq again",
                      path);
    return report(STATUS_FAILED, "cannot run %s: %s", path, strerror(errno));
}

const struct command bridge_command = {
    .name = "bridge",
    .usage = "out QUEUE URL | in URL QUEUE",
    .summary = "carry messages to or from a NATS JetStream stream",
    .details = "Runs " PROGRAM ", from beside this program. 'emberq bridge --help' lists its\n"
               "options.\n",
    .examples = "  emberq bridge out results nats://hub:4222/results\n"
                "  emberq bridge in nats://hub:4222/jobs jobs\n",
    .operands = FOREIGN_WORDS,
    .run = bridge_run,
};
