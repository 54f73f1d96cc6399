/*
 * The one line of JSON that a trial prints: a status (ok, collapsed, skipped or failed), and either
 * the figures or a reason. Only the parent prints; a worker leaves its reason in shared memory.
 */
#include "bench/trial/trial.h"

#include <cjson/cJSON.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct reason {
    atomic_bool taken;
    char text[256];
};

static struct reason *reason;
static cJSON *figures;
static pid_t parent;

void report_open(void)
{
    parent = getpid();
    figures = cJSON_CreateObject();
    reason = shared_alloc(sizeof *reason);
}

void report_figure(const char *name, double value)
{
    char text[32];

    snprintf(text, sizeof text, "%.9g", value);
    cJSON_AddRawToObject(figures, name, text);
}

int compare_u32(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

void report_percentiles(uint32_t *nanoseconds, size_t count)
{
    static const struct {
        const char *name;
        size_t percent;
    } ranks[] = {{"p50_ns", 50}, {"p99_ns", 99}, {"max_ns", 100}};

    qsort(nanoseconds, count, sizeof *nanoseconds, compare_u32);
    for (size_t i = 0; count && i < sizeof ranks / sizeof *ranks; i++) {
        size_t rank = (count * ranks[i].percent + 99) / 100;

        report_figure(ranks[i].name, nanoseconds[rank - 1]);
    }
}

void report_print(const char *status)
{
    cJSON *line = cJSON_CreateObject();

    cJSON_AddStringToObject(line, "status", status);
    if (reason->text[0])
        cJSON_AddStringToObject(line, "reason", reason->text);
    else
        cJSON_AddItemReferenceToObject(line, "figures", figures);

    char *text = cJSON_PrintUnformatted(line);

    puts(text);
    free(text);
    cJSON_Delete(line);
}

/* The first reason is kept: later ones tend to be its consequences. */
__attribute__((format(printf, 1, 0))) static void reason_set(const char *format, va_list arguments)
{
    if (!atomic_exchange(&reason->taken, true))
        vsnprintf(reason->text, sizeof reason->text, format, arguments);
}

static _Noreturn void leave(const char *status, int exit_status)
{
    if (getpid() != parent)
        _exit(exit_status);
    report_print(status);
    exit(exit_status);
}

void fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    reason_set(format, arguments);
    va_end(arguments);
    leave("failed", EXIT_FAILURE);
}

void skip(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    reason_set(format, arguments);
    va_end(arguments);
    leave("skipped", EXIT_SKIPPED);
}
