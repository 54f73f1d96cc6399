/* Queues that each go wrong in one way at their third message, to show that a trial notices. */
#include <unistd.h>

#include "bench/queues/mailbox.h"

enum fault {
    FAULT_LOSE,
    FAULT_CORRUPT,
    FAULT_REPEAT,
    FAULT_STALL,
    FAULT_NONE
};

#define FAULTY_TAG (TAG_FIRST(0) + 2)

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    static bool struck;
    enum fault fault = FAULT_NONE;

    (void)count;
    if (!struck && *(const uint64_t *)messages == FAULTY_TAG) {
        fault = (enum fault)(settings.contender - faulty_contenders);
        struck = true;
    }
    if (fault == FAULT_LOSE)
        return 1;
    if (fault == FAULT_CORRUPT)
        ((char *)messages)[size / 2] ^= 1;
    if (fault == FAULT_STALL)
        pause();
    while (fault == FAULT_REPEAT && !mailbox_put(end, messages, size))
        sched_yield();
    return mailbox_put(end, messages, size);
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    (void)count;
    return mailbox_take(end, messages, size);
}

const struct contender faulty_contenders[] = {
    [FAULT_LOSE] = {"faulty-lose", NULL, 0, mailbox_create, NULL, work},
    [FAULT_CORRUPT] = {"faulty-corrupt", NULL, 0, mailbox_create, NULL, work},
    [FAULT_REPEAT] = {"faulty-repeat", NULL, 0, mailbox_create, NULL, work},
    [FAULT_STALL] = {"faulty-stall", NULL, 0, mailbox_create, NULL, work},
    [FAULT_NONE] = {0},
};
