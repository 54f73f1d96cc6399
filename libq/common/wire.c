#include "common/wire.h"

#include <errno.h>
#include <string.h>

#define NAMED(error)                                                                               \
    {                                                                                              \
        error, #error                                                                              \
    }

static const struct {
    int number;
    const char *name;
} errors[] = {
    NAMED(EACCES), NAMED(EBADMSG), NAMED(EBUSY),  NAMED(EDQUOT),  NAMED(EEXIST),
    NAMED(EIDRM),  NAMED(EINVAL),  NAMED(EMFILE), NAMED(ENOBUFS), NAMED(ENOENT),
    NAMED(ENOMEM), NAMED(ENOSPC),  NAMED(EPIPE),  NAMED(EPROTO),  NAMED(EPROTOTYPE),
};

const char *wire_error_name(int error)
{
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].number == error)
            return errors[i].name;
    return "EIO";
}

int wire_error_number(const char *name)
{
    for (size_t i = 0; name && i < sizeof errors / sizeof *errors; i++)
        if (!strcmp(errors[i].name, name))
            return errors[i].number;
    return EIO;
}

bool name_is_valid(const char *name)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");

    return length && length <= NAME_MAX_LENGTH && !name[length] && !strchr("._-", name[0]);
}

void text_make_printable(char *text)
{
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}
