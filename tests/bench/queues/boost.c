/* Boost.Interprocess's message_queue: a mutex and two condition variables in shared memory. */
#include "bench/queues/boost_queue.h"
#include "bench/trial/trial.h"

#ifdef HAVE_BOOST

#include "bench/trial/loops.h"

static void *create(unsigned lane)
{
    void *queue = boost_queue_create(ring_slots(settings.size), settings.size);

    (void)lane;
    require(queue, "boost::interprocess::message_queue");
    return queue;
}

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    (void)count;
    return boost_queue_send(end, messages, size, settings.wait == WAIT_BLOCK);
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    size_t actual = boost_queue_receive(end, messages, size, settings.wait == WAIT_BLOCK);

    (void)count;
    return actual && sized(actual, size);
}

const struct contender boost_contenders[] = {
    {"boost", NULL, CAN_BLOCK | CAN_SHARE, create, NULL, work},
    {0},
};

#else
const struct contender boost_contenders[] = {{.name = "boost", .missing = "libboost-dev"}, {0}};
#endif
