/* emberq's inline calls. They take their size from a type, so only some sizes run. */
#include "bench/queues/emberq_ends.h"
#include "support/values.h"

typedef char small[16], large[64];

HOT void require_value(size_t size, size_t count)
{
    if (count != 1 || (size != sizeof(small) && size != sizeof(large)))
        skip("it takes single messages of 16 or 64 bytes");
}

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    require_value(size, count);
    return succeeded(size == sizeof(small)
                         ? emberq_push_value(end, (const small *)messages, timeout)
                         : emberq_push_value(end, (const large *)messages, timeout));
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    require_value(size, count);
    return succeeded(size == sizeof(small) ? emberq_pop_value(end, (small *)messages, timeout)
                                           : emberq_pop_value(end, (large *)messages, timeout));
}

const struct contender value_contenders[] = {
    {"emberq-values", NULL, CAN_BLOCK | CAN_SHARE, create, attach, work},
    {0},
};
