/* emberq-bridge: carries messages between a queue and a NATS JetStream stream. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "bridge/bridge.h"
#include "bridge/credentials.h"
#include "bridge/stop.h"
#include "report.h"

#define LIBRARY_EXIT_MS 2000

static int run_on_queue(struct bridge *bridge)
{
    int status = stop_watch(bridge->queue);

    if (status)
        return status;
    status = credentials_init(bridge->plan);
    if (!status)
        status = bridge->plan->outward ? bridge_out(bridge) : bridge_in(bridge);

    /* Its threads must not be in OpenSSL while exit() takes that apart. */
    nats_CloseAndWait(LIBRARY_EXIT_MS);
    stop_unwatch();
    return status;
}

static int run(const struct plan *plan)
{
    struct bridge bridge = {.plan = plan};
    emberq_options options = {
        .size = sizeof options,
        .dir = plan->dir,
        .flags = plan->no_create ? EMBERQ_NO_CREATE : 0,
        .role = plan->outward ? EMBERQ_POP : EMBERQ_PUSH,
    };
    int status = dead_letters_init(&bridge.dead_letters, plan);

    if (!status)
        status = report_result(emberq_open(&bridge.queue, plan->queue, &options));
    if (!status)
        status = run_on_queue(&bridge);
    emberq_close(bridge.queue);
    return status;
}

int main(int argc, char **argv)
{
    struct plan plan;
    int status = plan_parse(&plan, argv + (argc > 0));

    signal(SIGPIPE, SIG_IGN);
    if (status)
        return status;
    if (plan.version)
        printf("emberq-bridge %s, with libnats %s\n", emberq_version(), nats_GetVersion());
    else if (plan.help)
        plan_print_help();
    else
        return run(&plan);
    if (fflush(stdout) == EOF)
        return report(STATUS_FAILED, "cannot write to stdout: %s", strerror(errno));
    return STATUS_DONE;
}
