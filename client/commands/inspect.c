/* emberq list and emberq stat: tables for people, and the daemon's own JSON for programs. */
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include <cjson/cJSON.h>

#include "cli/output.h"
#include "cli/report.h"
#include "cli/table.h"
#include "commands.h"
#include "common/figures.h"
#include "common/units.h"
#include "cstruct/description.h"
#include "describe.h"
#include "format/json.h"

/* Prints one member of the reply as it was sent. cJSON would round large counts. */
static int print_reply(const struct settings *settings, const char *request, const char *key)
{
    char *reply = NULL;
    int status = ASK_DAEMON(emberq_control(&reply, request, &settings->library));

    if (status)
        return status;

    const char *start = strstr(reply, key);
    const char *end = NULL;
    cJSON *value = start ? cJSON_ParseWithOpts(start += strlen(key), &end, false) : NULL;

    if (value)
        output_printf("%.*s\n", (int)(end - start), start);
    else
        status = report(STATUS_FAILED, "the daemon's reply has no %s; run 'emberq doctor'", key);
    cJSON_Delete(value);
    free(reply);
    return status;
}

static int list_run(const struct settings *settings)
{
    struct table table = {.alignment = "llrrrrrrrr"};
    emberq_stats *queues = NULL;

    if (GIVEN(settings, JSON))
        return print_reply(settings, "{\"request\":\"list\"}", "\"queues\":");

    int status = ASK_DAEMON(emberq_list(&queues, &settings->library));

    if (status)
        return status;

    bool shows_calls = has_call_queue(queues);

    buffer_printf(&table.cells,
                  "NAME\tSTATE\tMESSAGES\tHELD\tPUSHED\tPOPPED\tFILL\tSIZE\tCLIENTS%s\n",
                  shows_calls ? "\tCALLS" : "");
    for (const emberq_stats *queue = queues; queue; queue = queue->next) {
        unsigned clients = 0;

        for (const emberq_client *client = queue->clients; client; client = client->next)
            clients++;
        buffer_printf(&table.cells,
                      "%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%u%%\t%s\t%u",
                      queue->name, describe_state(queue), queue->messages, queue->held,
                      queue->pushed, queue->popped, queue->fill, units_size(queue->ring_size).text,
                      clients);
        if (queue->kind == EMBERQ_KIND_CALLS)
            buffer_printf(&table.cells, "\t%" PRIu64 "\n", queue->calls);
        else
            buffer_printf(&table.cells, "%s\n", shows_calls ? "\t-" : "");
    }
    table_print(&table);
    emberq_stats_free(queues);
    return STATUS_DONE;
}

const struct command list_command = {
    .name = "list",
    .usage = "[--json]",
    .summary = "show the queues",
    .details =
        "One row for each queue that you may open. CALLS are a call queue's calls in flight.\n",
    .examples = "  emberq list\n"
                "  emberq list --json | jq -r '.[] | select(.messages > 0) | .name'\n",
    .options = WITH(JSON),
    .run = list_run,
};

static struct phrase name_or_number(const char *name, uint32_t id)
{
    struct phrase out;

    if (name)
        snprintf(out.text, sizeof out.text, "%s", name);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu32, id);
    return out;
}

static struct phrase user_name(uint32_t uid)
{
    const struct passwd *user = getpwuid(uid);

    return name_or_number(user ? user->pw_name : NULL, uid);
}

static struct phrase group_name(uint32_t gid)
{
    const struct group *group = getgrgid(gid);

    return name_or_number(group ? group->gr_name : NULL, gid);
}

#define PRINT_COUNT(field, label, ...) output_printf("%-16s %" PRIu64 "\n", label, queue->field);

static void print_queue(const emberq_stats *queue)
{
    output_printf("%-16s %s\n%-16s %s", "name", queue->name, "state", describe_state(queue));
    if (queue->damage)
        output_printf(": %s", queue->damage);
    else if (queue->producers > 1)
        output_printf(" (%" PRIu32 " of %" PRIu32 " seals)", queue->seals, queue->producers);
    output_printf("\n");
    if (queue->kind == EMBERQ_KIND_CALLS) {
        PRINT_COUNT(calls, "calls in flight", )
        PRINT_COUNT(inboxes, "inboxes", )
    }
    QUEUE_FIGURES(PRINT_COUNT, SKIP, SKIP)
    output_printf(
        queue->capacity > queue->ring_size ? "%-16s %u%% (the fullest ring; %s of %s in all)\n"
                                           : "%-16s %u%% (%s of %s)\n",
        "fill", queue->fill, units_size(queue->used).text, units_size(queue->capacity).text);
    output_printf("%-16s %s\n", "size", units_size(queue->ring_size).text);
    if (queue->kind != EMBERQ_KIND_LOG)
        output_printf("%-16s %s\n", "max message", units_size(queue->max_message).text);
    if (queue->record_size)
        output_printf("%-16s %" PRIu64 " byte%s\n", "record", queue->record_size,
                      plural(queue->record_size));
    output_printf("%-16s %s\n", "memory", units_size(queue->memory).text);
    output_printf("%-16s %04o %s:%s\n", "access", queue->mode, user_name(queue->uid).text,
                  group_name(queue->gid).text);
}

/* NOLINTNEXTLINE(misc-no-recursion): structs nest, up to LAYOUT_DEPTH */
static void add_fields(struct buffer *cells, const struct layout *layout, size_t start, int indent)
{
    for (const struct field *field = layout->fields; field < layout->fields + layout->count;
         field++) {
        buffer_printf(cells, "%zu\t%zu\t%s\t%*s%s", start + field->offset,
                      field->count * field->width, description_type_name(&field->type), indent, "",
                      field->name);
        for (unsigned level = 0; level < field->rank; level++)
            buffer_printf(cells, "[%zu]", field->shape[level]);
        buffer_printf(cells, "\n");
        if (field->type.members)
            add_fields(cells, field->type.members, start + field->offset, indent + 2);
    }
}

static int print_record_type(const emberq_stats *queue)
{
    struct table table = {.alignment = "rrll"};
    struct problem problem;
    struct layout layout;

    if (!description_read(&layout, queue->record_type, &problem))
        return report(STATUS_FAILED, "cannot show the record type: %s", problem.text);
    output_printf("\n");
    buffer_printf(&table.cells, "OFFSET\tBYTES\tTYPE\tFIELD\n");
    add_fields(&table.cells, &layout, 0, 0);
    table_print(&table);
    layout_free(&layout);
    return STATUS_DONE;
}

static void print_clients(const emberq_stats *queue)
{
    struct table table = {.alignment = "rllrl"};

    output_printf("\n");
    buffer_printf(&table.cells, "PID\tUSER\tROLE\tHELD\tCOMMAND\n");
    for (const emberq_client *client = queue->clients; client; client = client->next)
        buffer_printf(&table.cells, "%" PRId32 "\t%s\t%s\t%" PRIu64 "\t%s\n", client->pid,
                      user_name(client->uid).text, describe_role(queue, client), client->held,
                      describe_command(client).text);
    table_print(&table);

    for (const emberq_client *client = queue->clients; client; client = client->next) {
        /* One that has been seen only this once is most likely just at work. */
        if (client->blocking && client->blocking_ms)
            output_printf("\nHeld up: %s.\n", describe_blocker(client).text);
        if (client->full_ms)
            output_printf("\nFull: %s.\n", describe_full_port(client).text);
    }
}

static int print_queue_json(const struct settings *settings)
{
    char request[1024];
    size_t size = strnlen(settings->queue, 80); /* any more is as wrong a name */
    char *end =
        json_put_string(stpcpy(request, "{\"request\":\"stat\",\"name\":"), settings->queue, size);

    if (!end)
        return report(STATUS_USAGE, "bad queue name; use letters, digits, '.', '_' and '-'");
    memcpy(end, "}", 2);
    return print_reply(settings, request, "\"queue\":");
}

static int stat_run(const struct settings *settings)
{
    emberq_stats *queue = NULL;

    if (GIVEN(settings, JSON))
        return print_queue_json(settings);

    int status = ASK_DAEMON(emberq_stat(&queue, settings->queue, &settings->library));

    if (status)
        return status;
    print_queue(queue);
    if (queue->record_type)
        status = print_record_type(queue);
    if (queue->clients)
        print_clients(queue);
    emberq_stats_free(queue);
    return status;
}

const struct command stat_command = {
    .name = "stat",
    .usage = "QUEUE [--json]",
    .summary = "show one queue, its record type and its clients",
    .details = "Also names whoever is holding the queue up, and GPU ports whose rings are full.\n",
    .examples = "  emberq stat jobs\n"
                "  emberq stat jobs --json | jq .messages\n",
    .options = WITH(JSON),
    .operands = ONE_QUEUE,
    .run = stat_run,
};
