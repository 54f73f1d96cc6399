/* What is behind an `emberq *`: a view of the queue, a seat in it, and this seat's private state.
 */
#pragma once

#include "api/process.h"
#include "api/waiter.h"
#include "common/wire.h"
#include "core/consumer.h"
#include "core/producer.h"
#include "core/stream.h"
#include "core/tray.h"

struct emberq {
    uint32_t generation; /* of the process that opened it */
    struct waiter waiter;
    struct producer producer;
    struct stream stream;
    struct view view;
    struct consumer consumer;
    size_t lent;             /* the size of the last message that was acquired by itself, or 0 */
    struct tray *trays;      /* the newest; emberq_keep() adds them */
    struct watcher *watcher; /* behind emberq_fd() */
    void *seat_mapping;
    char *folder;
    int64_t daemon_timeout_ns;
    char name[NAME_MAX_LENGTH + 1];
};

ALWAYS_INLINE bool handle_is_usable(const emberq *queue)
{
    return queue && queue->generation == process_generation;
}

/* 0, or why the handle cannot be used. */
int handle_check(const emberq *queue);

/* Gives a result from the core its sentence, if it is an error. */
int handle_result(const emberq *queue, int result);

/* Gets a ring (`slots` is 0) or a tray of this seat's own from the daemon, and maps it for good. */
int handle_attach(emberq *queue, uint64_t size, uint64_t slots, struct region **region);
