/* emberq-bridge: carries messages between a queue and a NATS JetStream stream. */
#include <signal.h>

#include "bridge/bridge.h"
#include "bridge/credentials.h"
#include "bridge/stop.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/report.h"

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

static int check_kind(const struct bridge *bridge)
{
    const struct plan *plan = bridge->plan;
    emberq_info info = {.size = sizeof info};

    emberq_get_info(bridge->queue, &info);
    if (info.kind != EMBERQ_KIND_CALLS)
        return STATUS_DONE;
    return report(STATUS_FAILED, plan->outward ? REFUSED_TAKING : REFUSED_PUSH, plan->queue,
                  plan->queue);
}

static int run(struct plan *plan)
{
    struct bridge bridge = {.plan = plan};
    emberq_options options = plan->settings.library;
    int status = plan_complete(plan);

    options.role = plan->outward ? EMBERQ_POP : EMBERQ_PUSH;
    if (!status)
        status = dead_letters_init(&bridge.dead_letters, &plan->settings, plan->queue,
                                   plan->outward ? ".dead" : NULL);
    if (!status)
        status = ASK_DAEMON(emberq_open(&bridge.queue, plan->queue, &options));
    if (!status)
        status = check_kind(&bridge);
    if (!status)
        status = run_on_queue(&bridge);
    emberq_close(bridge.queue);
    return status;
}

int main(int argc, char **argv)
{
    struct plan plan = {0};

    output_occupy_standard_fds();
    signal(SIGPIPE, SIG_IGN);

    int status = settings_parse(&plan.settings, &bridge_command, argv + (argc > 0));

    if (!status && GIVEN(&plan.settings, VERSION))
        output_printf("emberq-bridge %s, with libnats %s\n", emberq_version(), nats_GetVersion());
    else if (!status && GIVEN(&plan.settings, HELP))
        help_print_command(&bridge_command);
    else if (!status)
        status = run(&plan);
    return report_output(status);
}
