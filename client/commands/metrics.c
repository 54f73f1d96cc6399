/* emberq metrics: every queue's figures in Prometheus's text format. */
#include <inttypes.h>
#include <string.h>

#include "cli/output.h"
#include "cli/report.h"
#include "commands.h"
#include "common/figures.h"
#include "describe.h"

/* A queue's own figures, and those that are worked out from them. */
struct sample {
    emberq_stats queue;
    uint64_t producers, consumers, ports, sealed, ended, damaged, log, calls, fill, blocked_ms,
        full_ms;
};

struct metric {
    const char *name; /* a counter if it ends in _total */
    size_t offset;    /* of a uint64_t in the sample; thousandths for _seconds and _ratio */
    const char *help;
};

#define AT(field) offsetof(struct sample, field)
#define COUNT_METRIC(field, label, name, help) {name, AT(queue.field), help},

static const struct metric metrics[] = {
    QUEUE_FIGURES(COUNT_METRIC, SKIP, SKIP) /* and those that only this command has: */
    {"calls_in_flight", AT(queue.calls), "Requests, waiting or held, that have a caller."},
    {"inboxes", AT(queue.inboxes), "Handles that have called, and call ports."},
    {"used_bytes", AT(queue.used), "Bytes in use, in all rings."},
    {"capacity_bytes", AT(queue.capacity), "Bytes of all rings."},
    {"fill_ratio", AT(fill), "Share of the fullest ring that is in use."},
    {"memory_bytes", AT(queue.memory), "Bytes of the queue's file."},
    {"max_message_bytes", AT(queue.max_message), "Size of the largest message allowed."},
    {"producers", AT(producers), "Host clients that push."},
    {"consumers", AT(consumers), "Host clients that pop."},
    {"gpu_ports", AT(ports), "Open GPU ports."},
    {"blocked_seconds", AT(blocked_ms), "How long a client has been holding a ring up."},
    {"port_full_seconds", AT(full_ms), "How long a GPU port has had no room in its ring."},
    {"sealed", AT(sealed), "1 if the queue is sealed."},
    {"ended", AT(ended), "1 if the queue is sealed and drained."},
    {"damaged", AT(damaged), "1 if the queue cannot be used."},
    {"log", AT(log),
     "1 if it is a log, whose lines count as messages and whose rings may be full."},
    {"call_queue", AT(calls),
     "1 if it takes calls: its producers are callers, and its consumers servers."},
};

static struct sample take_sample(const emberq_stats *queue)
{
    struct census census = count_clients(queue);
    const emberq_client *blocker = find_blocker(queue);
    const emberq_client *full = find_full_port(queue);

    return (struct sample){
        .queue = *queue,
        .producers = census.producers,
        .consumers = census.consumers,
        .ports = census.ports,
        .sealed = queue->sealed,
        .ended = queue->ended,
        .damaged = queue->damage != NULL,
        .log = queue->kind == EMBERQ_KIND_LOG,
        .calls = queue->kind == EMBERQ_KIND_CALLS,
        .fill = queue->fill * 10UL,
        .blocked_ms = blocker ? blocker->blocking_ms : 0,
        .full_ms = full ? full->full_ms : 0,
    };
}

static void print_metric(const struct metric *metric, const emberq_stats *queues)
{
    output_printf("# HELP emberq_%s %s\n# TYPE emberq_%s %s\n", metric->name, metric->help,
                  metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
    for (const emberq_stats *queue = queues; queue; queue = queue->next) {
        struct sample sample = take_sample(queue);
        uint64_t value;

        if (queue->refusal)
            continue; /* its figures are unknown, and not 0 */

        /* No character of a queue's name needs escaping. */
        memcpy(&value, (const char *)&sample + metric->offset, sizeof value);
        output_printf("emberq_%s{queue=\"%s\"} ", metric->name, queue->name);
        if (strstr(metric->name, "_seconds") || strstr(metric->name, "_ratio"))
            output_printf("%" PRIu64 ".%03" PRIu64 "\n", value / 1000, value % 1000);
        else
            output_printf("%" PRIu64 "\n", value);
    }
}

static int metrics_run(const struct settings *settings)
{
    emberq_stats *queues = NULL;
    int status = ASK_DAEMON(emberq_list(&queues, &settings->library));

    if (status)
        return status;
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++)
        print_metric(&metrics[i], queues);
    emberq_stats_free(queues);
    return STATUS_DONE;
}

const struct command metrics_command = {
    .name = "metrics",
    .usage = "",
    .summary = "print figures for Prometheus",
    .details = "Prints Prometheus text, with a queue label, for each queue that you may open.\n",
    .examples = "  emberq metrics > emberq.prom.new && mv emberq.prom.new emberq.prom\n",
    .run = metrics_run,
};
