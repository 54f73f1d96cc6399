#include "refusal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "common/units.h"
#include "common/wire.h"

int refuse(struct refusal *refusal, int error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(refusal->message, sizeof refusal->message, format, arguments);
    va_end(arguments);
    text_make_printable(refusal->message);
    return -error;
}

int refuse_system(struct refusal *refusal, int error, const char *what)
{
    struct rlimit files;
    struct rlimit size;

    if (error == EMFILE && getrlimit(RLIMIT_NOFILE, &files) == 0)
        return refuse(refusal, error,
                      "the daemon is at its limit of %ju open files; raise its `ulimit -n` or "
                      "LimitNOFILE",
                      (uintmax_t)files.rlim_cur);
    if (error == ENOMEM && getrlimit(RLIMIT_AS, &size) == 0 && size.rlim_cur != RLIM_INFINITY)
        return refuse(
            refusal, error,
            "the daemon would pass its limit of %s of address space; raise its `ulimit -v` "
            "or LimitAS",
            units_size(size.rlim_cur).text);
    if (error == EFBIG && getrlimit(RLIMIT_FSIZE, &size) == 0 && size.rlim_cur != RLIM_INFINITY)
        return refuse(refusal, EDQUOT,
                      "the queue's file would pass the daemon's limit of %ju bytes; raise its "
                      "`ulimit -f` or LimitFSIZE",
                      (uintmax_t)size.rlim_cur);
    return refuse(refusal, error == ENOMEM ? ENOMEM : EIO, "the daemon cannot %s: %s", what,
                  strerror(error));
}
