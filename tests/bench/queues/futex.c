/* The floor for a round trip between sleepers: one FUTEX_WAKE and one FUTEX_WAIT each way. */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/queues/mailbox.h"

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    struct mailbox *box = end;

    (void)count;
    if (!mailbox_put(box, messages, size))
        return 0;
    if (settings.wait == WAIT_BLOCK)
        syscall(SYS_futex, &box->full, FUTEX_WAKE, 1, NULL, NULL, 0);
    return 1;
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    struct mailbox *box = end;

    (void)count;
    while (!mailbox_take(box, messages, size)) {
        if (settings.wait != WAIT_BLOCK)
            return 0;
        syscall(SYS_futex, &box->full, FUTEX_WAIT, 0, NULL, NULL, 0);
    }
    return 1;
}

const struct contender futex_contenders[] = {
    {"futex", NULL, CAN_BLOCK, mailbox_create, NULL, work},
    {0},
};
