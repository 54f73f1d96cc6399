#include "describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/printable.h"
#include "clock.h"

#define LASTING_MS 1000

struct phrase describe_duration(int64_t nanoseconds)
{
    int64_t seconds = nanoseconds / SECOND;
    struct phrase out;

    if (!seconds)
        snprintf(out.text, sizeof out.text, "%.4gms", (double)nanoseconds / MILLISECOND);
    else if (seconds < 60)
        snprintf(out.text, sizeof out.text, "%.3gs", (double)nanoseconds / SECOND);
    else if (seconds < 3600)
        snprintf(out.text, sizeof out.text, "%" PRId64 "m%02" PRId64 "s", seconds / 60,
                 seconds % 60);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "h%02" PRId64 "m", seconds / 3600,
                 seconds / 60 % 60);
    return out;
}

struct phrase describe_amount(double amount)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    struct phrase out;
    size_t power = 0;

    for (; amount >= 999.5 && power < 6; power++)
        amount /= 1000;
    snprintf(out.text, sizeof out.text, "%.*g%s", amount < 1 ? 1 : 3, amount, prefixes[power]);
    return out;
}

const char *describe_state(const emberq_stats *queue)
{
    if (queue->damage)
        return "damaged";
    if (queue->refusal)
        return "refused";
    if (queue->kind == EMBERQ_KIND_LOG)
        return "log";
    if (queue->ended)
        return "ended";
    if (queue->sealed)
        return "sealed";
    return queue->kind == EMBERQ_KIND_CALLS ? "calls" : "open";
}

const char *describe_fault(const emberq_stats *queue)
{
    return queue->damage ? queue->damage : queue->refusal;
}

const char *describe_kind_option(uint32_t kind)
{
    return kind == EMBERQ_KIND_LOG ? " --log" : kind == EMBERQ_KIND_CALLS ? " --calls" : "";
}

bool has_call_queue(const emberq_stats *queues)
{
    while (queues && queues->kind != EMBERQ_KIND_CALLS)
        queues = queues->next;
    return queues != NULL;
}

const char *describe_role(const emberq_stats *queue, const emberq_client *client)
{
    static const char *const roles[4][4] = {
        {"observer", "producer", "consumer", "both"},
        {"GPU port", "GPU producer", "GPU consumer", "GPU port"},
        {"observer", "caller", "server", "both"},
        {"GPU port", "GPU caller", "GPU server", "GPU port"},
    };
    int row = 2 * (queue->kind == EMBERQ_KIND_CALLS) + (client->gpu != 0);

    return roles[row][client->role & (EMBERQ_PUSH | EMBERQ_POP)];
}

struct phrase describe_command(const emberq_client *client)
{
    struct phrase out;

    snprintf(out.text, sizeof out.text, "%.64s",
             printable_format("%.64s", client->command ? client->command : "").text);
    return out;
}

const emberq_client *find_blocker(const emberq_stats *queue)
{
    const emberq_client *worst = NULL;

    for (const emberq_client *client = queue->clients; client; client = client->next)
        if (client->blocking && (!worst || client->blocking_ms > worst->blocking_ms))
            worst = client;
    return worst;
}

const emberq_client *find_lasting_blocker(const emberq_stats *queue)
{
    const emberq_client *blocker = find_blocker(queue);

    return blocker && blocker->blocking_ms >= LASTING_MS ? blocker : NULL;
}

static struct phrase describe_plight(const emberq_client *client, const char *plight, uint64_t ms)
{
    struct phrase out;

    snprintf(out.text, sizeof out.text, "%spid %d (%.64s) has %.32s for %.16s",
             client->gpu ? "the GPU port of " : "", client->pid, describe_command(client).text,
             plight, describe_duration((int64_t)ms * MILLISECOND).text);
    return out;
}

struct phrase describe_blocker(const emberq_client *client)
{
    const char *plight = "held a message in the ring";

    if (!strcmp(client->blocking, "reservation"))
        plight = client->gpu ? "had a kernel stuck in mid-push" : "had a reservation open";
    return describe_plight(client, plight, client->blocking_ms);
}

const emberq_client *find_full_port(const emberq_stats *queue)
{
    const emberq_client *worst = NULL;

    for (const emberq_client *client = queue->clients; client; client = client->next)
        if (client->full_ms > (worst ? worst->full_ms : 0))
            worst = client;
    return worst;
}

const emberq_client *find_lasting_full_port(const emberq_stats *queue)
{
    const emberq_client *port = find_full_port(queue);

    return port && port->full_ms >= LASTING_MS ? port : NULL;
}

struct phrase describe_full_port(const emberq_client *port)
{
    return describe_plight(port, "had no room in its ring", port->full_ms);
}

struct census count_clients(const emberq_stats *queue)
{
    struct census census = {0};

    for (const emberq_client *client = queue->clients; client; client = client->next) {
        census.ports += client->gpu != 0;
        census.producers += !client->gpu && client->role & EMBERQ_PUSH;
        census.consumers += !client->gpu && client->role & EMBERQ_POP;
    }
    return census;
}
