#include "api/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include <emberq/emberq.h>

static _Thread_local char formatted[512];
static _Thread_local const char *last;

int fail(int error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(formatted, sizeof formatted, format, arguments);
    va_end(arguments);

    /* One line, whatever a name or a path holds. */
    for (char *c = formatted; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    return fail_plainly(error, formatted);
}

int fail_plainly(int error, const char *sentence)
{
    last = sentence;
    return error;
}

int fail_out_of_memory(void)
{
    return fail_plainly(-ENOMEM, "out of memory or address space");
}

int fail_out_of_files(void)
{
    return fail_plainly(-EMFILE, "this process has too many open files; raise `ulimit -n`");
}

const char *emberq_error(void)
{
    return last ? last : "no error";
}

const char *emberq_version(void)
{
    return EMBERQ_VERSION;
}
