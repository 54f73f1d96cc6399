/* What is behind an `emberq *`: the queue's file, a seat in it, and that seat's private state. */
#pragma once

#include "api/process.h"
#include "api/waiter.h"
#include "common/wire.h"
#include "core/filler.h"

struct caller {
    struct emberq_short_writer path; /* in place of the one that programs' pushes would take */
    struct region *inbox;            /* NULL before the first call */
    uint32_t number;                 /* of the last request that was sent */
    bool is_waiting; /* that was the last call's, and its answer has not been given */
    bool was_long;   /* the last reply */
};

struct emberq {
    struct emberq_short_paths paths; /* first, where inline calls look for them */
    struct fork_ward *ward;
    uint32_t generation; /* of the process that opened it */
    struct waiter waiter;
    struct writer writer;
    struct file file;
    struct reader reader;
    struct caller caller;
    struct filler *fillers;  /* of the trays that emberq_keep() has added, the last used first */
    struct watcher *watcher; /* behind emberq_fd() */
    void *seat_mapping;
    char *folder;
    char *record_type; /* checked; or NULL */
    int64_t daemon_timeout_ns;
    char name[NAME_MAX_LENGTH + 1];
};

EMBERQ_STATIC_ASSERT(offsetof(struct emberq, paths) == 0);

ALWAYS_INLINE bool handle_is_usable(const emberq *queue)
{
    return queue && queue->generation == process_generation;
}

/* emberq_open(), where `kind` is 0; or EMBERQ_KIND_LOG. */
int handle_open(emberq **queue, const char *name, const emberq_options *options, uint32_t kind);

/* 0, or why the handle cannot be used. */
int handle_check(const emberq *queue);

/* Whether it is usable, and of a call queue; and if not, why. */
ALWAYS_INLINE bool handle_takes_calls(const emberq *queue)
{
    return likely(handle_is_usable(queue) && header_takes_calls(&queue->file.header));
}

int handle_refuse_calls(const emberq *queue);

/* Closes the handle's inbox, if it has one. */
void caller_leave(emberq *queue);

/* Gives a result from the core its sentence, if it is an error. */
int handle_result(const emberq *queue, int result);

/*
 * Gets a region from the daemon, and maps it for good: a tray, an inbox if `slots` has INBOX_KEY,
 * or with no `slots` a ring or a log's run.
 */
int handle_attach(emberq *queue, uint64_t size, uint64_t slots, struct region **region);
