#include "log.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int lowest_priority = LOG_INFO;
static bool to_journal;

/* The variable is inherited, so it counts only if it names this very stderr. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[48];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return !strcmp(stream, own);
}

void log_init(bool quiet)
{
    lowest_priority = quiet ? LOG_WARNING : LOG_INFO;
    to_journal = stderr_is_journal();
}

void log_line(int priority, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    if (priority > lowest_priority)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    /* One line, whatever a path or an argument holds. UTF-8 stays as it is. */
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    if (to_journal)
        fprintf(stderr, "<%d>%s\n", priority, text);
    else
        fprintf(stderr, "emberqd: %s\n", text);
}
