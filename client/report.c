#include "report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <emberq/emberq.h>

#include "format/utf8.h"

int report(int status, const char *format, ...)
{
    char line[2048] = "emberq: ";
    size_t size = strlen(line);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line + size, sizeof line - size, format, arguments);
    va_end(arguments);
    utf8_make_printable(line);
    size = strlen(line);
    line[size++] = '\n';

    /* One write, so that the lines of several processes do not mix. */
    notice_clear();
    while (write(STDERR_FILENO, line, size) < 0 && errno == EINTR)
        continue;
    return status;
}

int report_result(int result)
{
    notice_clear();
    if (result >= 0)
        return STATUS_DONE;
    return report(result == -EINVAL ? STATUS_USAGE : STATUS_FAILED, "%s", emberq_error());
}

int report_output_error(int error)
{
    return report(STATUS_FAILED, "cannot write to stdout: %s; what was not printed is still queued",
                  strerror(error));
}
