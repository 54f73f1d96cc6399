#include "bench/queues/boost_queue.h"

#ifdef HAVE_BOOST

#include <boost/interprocess/ipc/message_queue.hpp>
#include <string>
#include <unistd.h>

using boost::interprocess::message_queue;

void *boost_queue_create(size_t slots, size_t size)
try {
    const std::string name = "emberq-bench-" + std::to_string(getpid());
    auto *queue = new message_queue(boost::interprocess::create_only, name.c_str(), slots, size);

    message_queue::remove(name.c_str());
    return queue;
} catch (const std::exception &) {
    return nullptr;
}

bool boost_queue_send(void *queue, const void *message, size_t size, bool block)
{
    if (!block)
        return static_cast<message_queue *>(queue)->try_send(message, size, 0);
    static_cast<message_queue *>(queue)->send(message, size, 0);
    return true;
}

size_t boost_queue_receive(void *queue, void *message, size_t capacity, bool block)
{
    size_t size = 0;
    unsigned priority = 0;

    if (block)
        static_cast<message_queue *>(queue)->receive(message, capacity, size, priority);
    else
        static_cast<message_queue *>(queue)->try_receive(message, capacity, size, priority);
    return size;
}

#endif
