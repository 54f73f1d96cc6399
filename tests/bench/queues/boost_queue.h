/* Boost.Interprocess's message_queue, as C calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#if __has_include(<boost/interprocess/ipc/message_queue.hpp>)
#define HAVE_BOOST
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Returns a queue that has no name and that forked processes inherit, or NULL. */
void *boost_queue_create(size_t slots, size_t size);

bool boost_queue_send(void *queue, const void *message, size_t size, bool block);

/* Returns the message's size, or 0 when the queue is empty. */
size_t boost_queue_receive(void *queue, void *message, size_t capacity, bool block);

#ifdef __cplusplus
}
#endif
