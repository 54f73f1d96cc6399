#include "api/options.h"

#include <errno.h>
#include <string.h>

#include "api/error.h"

#define SIZED_MAX 4096

int sized_copy(void *copy, size_t size, const void *given, const char *what)
{
    memset(copy, 0, size);
    if (!given)
        return 0;

    size_t given_size = *(const size_t *)given;

    if (given_size < sizeof given_size || given_size > SIZED_MAX)
        return fail(-EINVAL, "the size field of %s is %zu; set it to sizeof(%s)", what, given_size,
                    what);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return fail(-EINVAL, "%s sets a field that libemberq %s lacks; upgrade the library",
                        what, EMBERQ_VERSION);
    memcpy(copy, given, given_size < size ? given_size : size);
    return 0;
}

int options_copy(emberq_options *copy, const emberq_options *given)
{
    int error = sized_copy(copy, sizeof *copy, given, "emberq_options");

    if (error)
        return error;
    if (copy->flags &
        ~(EMBERQ_NO_CREATE | EMBERQ_FRESH | EMBERQ_BUSY_POLL | EMBERQ_KIND_LOG | EMBERQ_KIND_CALLS))
        return fail(-EINVAL, "unknown flags %#x in emberq_options", copy->flags);
    if (copy->flags & EMBERQ_KIND_LOG && copy->flags & EMBERQ_KIND_CALLS)
        return fail_plainly(-EINVAL, LOG_TAKES_NO_CALLS);
    if (copy->role & ~(uint32_t)(EMBERQ_PUSH | EMBERQ_POP))
        return fail(-EINVAL, "role %u is not made of EMBERQ_PUSH and EMBERQ_POP", copy->role);
    return 0;
}
