#include "soak/inbox.h"

#include "api/handle.h"
#include "core/inbox.h"

char *inbox_of(const emberq *queue, size_t size)
{
    return (char *)inbox_reply(queue->caller.inbox, size);
}
