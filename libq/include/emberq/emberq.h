/*
 * libemberq: message queues in shared memory, for programs, shells and running GPU kernels.
 *
 * Calls return 0, or a count, on success and a negative errno on failure; emberq_error() then has
 * a sentence about it. They never print, exit or touch signal handlers, and signals do not make
 * them fail. A handle is used by one thread at a time.
 *
 * Every wait takes a timeout in nanoseconds: 0 tries once, EMBERQ_FOREVER has no limit.
 *
 *   -EAGAIN        full or empty at timeout 0
 *   -ETIMEDOUT     the wait ran out, or the daemon did not answer
 *   -EPIPE         sealed (push), or sealed and drained (pop)
 *   -EIDRM         the queue was deleted
 *   -EMSGSIZE      too large for the queue or the buffer, or not of the size of its records
 *   -EINTR         emberq_interrupt() ended the wait
 *   -EBADF         the handle belongs to the process that forked this one
 *   -EBADMSG       the queue's memory is damaged
 *   -ENOBUFS       too many messages are held
 *   -ECONNREFUSED  no daemon
 *   -ENOENT        no such queue
 *   -EEXIST        the queue exists with other settings
 *   -EACCES        not allowed
 *   -EDQUOT        a limit of the daemon was reached
 *   -ENOSPC        the daemon's folder is full
 *   -EPROTO        another layout version
 *   -EPROTOTYPE    it is of another kind: a queue, a call queue or a log
 *   -ECONNABORTED  a call's request left the queue with no reply
 *   -EINVAL        a bad argument
 */
#ifndef EMBERQ_EMBERQ_H
#define EMBERQ_EMBERQ_H

#include <emberq/detail/short_path.h>
#include <emberq/detail/size_of.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EMBERQ_VERSION "0.2.0"

/* Opening */

typedef struct emberq emberq;

#define EMBERQ_NO_CREATE 1U   /* emberq_open: fail with -ENOENT instead of creating the queue */
#define EMBERQ_FRESH 2U       /* emberq_create: replace the queue with a new, empty one */
#define EMBERQ_BUSY_POLL 4U   /* emberq_open, and ports: waits spin, and never sleep or pause */
#define EMBERQ_KIND_LOG 8U    /* emberq_create: make a log; see <emberq/log.h> */
#define EMBERQ_KIND_CALLS 16U /* make a call queue; emberq_open then opens no other kind */

/* Start from EMBERQ_OPTIONS_INIT. A field left at zero takes its default. */
typedef struct emberq_options {
    size_t size;     /* sizeof(emberq_options) */
    const char *dir; /* the daemon's folder; default: $EMBERQ_DIR, then the usual places */
    int64_t daemon_timeout_ns; /* how long the daemon may take to answer; default: 5 s */
    uint32_t flags;
    uint32_t role; /* EMBERQ_PUSH, EMBERQ_POP or both; default: learnt from the first calls */

    /* Settings of a queue that this call creates. */
    uint64_t ring_size;   /* rounded up to a power of two; default: 8 MiB, or 4 x max_message */
    uint64_t max_message; /* default: 1 MiB, or a quarter of a smaller ring */
    const char *group;    /* name or number; default: the caller's */
    uint32_t mode;        /* default: 0600 */
    uint32_t producers;   /* how many seals end the stream; default: 1 */

    /* Opening fails with -EMSGSIZE if the queue has a record type of another size. */
    uint64_t record_size; /* of the messages that the caller will use; default: any */

    /* One more setting: JSON, as in `emberq stat --json`. It fixes the size of every message. */
    const char *record_type; /* default: none */
} emberq_options;

#define EMBERQ_OPTIONS_INIT                                                                        \
    {                                                                                              \
        sizeof(emberq_options), NULL, 0, 0, 0, 0, 0, NULL, 0, 0, 0, NULL                           \
    }

/* Opens a queue, and creates it if it is missing. `options` may be NULL. */
EMBERQ_API int emberq_open(emberq **queue, const char *name, const emberq_options *options);

/* Aborts the handle's reservation, hands back what it holds and frees it. NULL is ignored. */
EMBERQ_API void emberq_close(emberq *queue);

/* Pushing */

typedef struct emberq_slice {
    const void *data;
    size_t size;
} emberq_slice;

EMBERQ_API int emberq_push(emberq *queue, const void *data, size_t size, int64_t timeout_ns);

/* The same for `*value`, with the size of its type. It is inline, and the cheapest push. */
#define emberq_push_value(queue, value, timeout_ns)                                                \
    emberq_short_push_value(queue, value, EMBERQ_SIZE_OF(value), timeout_ns)

/*
 * Pushes the leading messages that fit, in one step, and returns how many. Waits only while none
 * fits. A message of a size that the queue refuses ends the batch; it is -EMSGSIZE if first.
 */
EMBERQ_API int emberq_push_batch(emberq *queue, const emberq_slice *messages, size_t count,
                                 int64_t timeout_ns);

/* The same for an array: each of `count` records of `size` bytes becomes a message. */
EMBERQ_API int emberq_push_records(emberq *queue, const void *records, size_t size, size_t count,
                                   int64_t timeout_ns);

/*
 * Zero-copy write: reserves `size` bytes, aligned to 16, to be filled in place. Commit publishes
 * the first `size` of them. Later messages wait behind a reservation, so keep it short. Until it is
 * committed or aborted, the handle's other pushes fail with -EBUSY.
 */
EMBERQ_API int emberq_reserve(emberq *queue, void **data, size_t size, int64_t timeout_ns);
EMBERQ_API int emberq_commit(emberq *queue, size_t size);
EMBERQ_API int emberq_abort(emberq *queue);

/* Says that one producer is done. The last of the queue's `producers` seals ends the stream. */
EMBERQ_API int emberq_seal(emberq *queue);

/* Popping: a copy that acknowledges as it returns, like read(2) */

/* On -EMSGSIZE the message stays queued and `*size` is its size. `size` may be NULL. */
EMBERQ_API int emberq_pop(emberq *queue, void *buffer, size_t capacity, size_t *size,
                          int64_t timeout_ns);

/* The same into `*value`, inline. A message of any other size is -EMSGSIZE, and stays queued. */
#define emberq_pop_value(queue, value, timeout_ns)                                                 \
    emberq_short_pop_value(queue, value, EMBERQ_SIZE_OF(value), timeout_ns)

/*
 * Copies up to `count` messages back to back into `buffer`, puts their sizes in `sizes` and returns
 * how many. Waits only for the first. On -EMSGSIZE, `sizes[0]` is the size that did not fit.
 */
EMBERQ_API int emberq_pop_batch(emberq *queue, void *buffer, size_t capacity, size_t *sizes,
                                size_t count, int64_t timeout_ns);

/*
 * Fills an array with up to `count` messages of exactly `size` bytes. One of another size ends the
 * batch and stays queued; it is -EMSGSIZE when it comes first.
 */
EMBERQ_API int emberq_pop_records(emberq *queue, void *records, size_t size, size_t count,
                                  int64_t timeout_ns);

/* Acquiring: in place, and at least once */

typedef struct emberq_message {
    const void *data; /* aligned to 16; valid until the message is settled or kept */
    size_t size;
    uint32_t deliveries; /* 1 the first time */
    uint32_t private_region;
    uint64_t private_position;
} emberq_message;

/*
 * Takes a message and holds it until it is settled. It comes back if the process dies first. When
 * a sealed queue has nothing more to give and this handle still holds a message, the result is
 * -EAGAIN whatever the timeout, because the stream cannot end before that one is settled.
 */
EMBERQ_API int emberq_acquire(emberq *queue, emberq_message *message, int64_t timeout_ns);

/* Acquires up to `count` messages and returns how many. Waits only for the first. */
EMBERQ_API int emberq_acquire_batch(emberq *queue, emberq_message *messages, size_t count,
                                    int64_t timeout_ns);

#define EMBERQ_ACK 0    /* done with: it leaves the queue */
#define EMBERQ_NACK 1   /* failed: it goes out again first, with its delivery count raised */
#define EMBERQ_UNREAD 2 /* not looked at: it goes out again first, with the same count */

/* Settles held messages, in any order. Neighbours in the order of acquisition cost least. */
EMBERQ_API int emberq_settle(emberq *queue, const emberq_message *messages, size_t count,
                             int verdict);
EMBERQ_API int emberq_ack(emberq *queue, const emberq_message *message);
EMBERQ_API int emberq_nack(emberq *queue, const emberq_message *message);

/*
 * A held message pins its ring: producers cannot lap it. This moves held messages to a tray, where
 * they can stay for any time and still come back after a crash, and updates `messages`. Trays come
 * from the daemon, as needed. After a failure every message is still held and `messages` is valid.
 */
EMBERQ_API int emberq_keep(emberq *queue, emberq_message *messages, size_t count);

/* Calls: requests that are answered, on a call queue */

/*
 * Sends a request, and waits for its own reply. A reply over `capacity` is lost, and gives
 * -EMSGSIZE with its size in `*reply_size`, which may be NULL. The daemon is needed for a handle's
 * first call, for a larger `capacity` than before, and after a call that got no answer.
 */
EMBERQ_API int emberq_call(emberq *queue, const void *request, size_t size, void *reply,
                           size_t capacity, size_t *reply_size, int64_t timeout_ns);

/*
 * Goes on waiting for the handle's last call, after -EAGAIN, -ETIMEDOUT or -EINTR. It is -ENOMSG if
 * that call never found room in the queue, or has had its answer.
 */
EMBERQ_API int emberq_resume_call(emberq *queue, void *reply, size_t capacity, size_t *reply_size,
                                  int64_t timeout_ns);

/*
 * Answers a request that was acquired, and acknowledges it. It never waits, and succeeds also if
 * the caller has gone. After a failure the request is still held.
 */
EMBERQ_API int emberq_reply(emberq *queue, const emberq_message *request, const void *reply,
                            size_t size);

/* Looking and waiting */

/*
 * Calls `visit` with a copy of each waiting message, and takes none. A result other than 0 ends the
 * walk and is returned. `visit` must not use the handle.
 */
typedef int emberq_visitor(void *context, const emberq_message *message);
EMBERQ_API int emberq_peek(emberq *queue, emberq_visitor *visit, void *context);

/* Waits until nothing is queued or held. */
EMBERQ_API int emberq_wait_empty(emberq *queue, int64_t timeout_ns);

/*
 * Returns a descriptor for poll(2) that turns readable when a pop has something to report: a
 * message, the end or an error. Pop or acquire at timeout 0 until -EAGAIN, which resets it. The
 * handle owns it: do not read or close it.
 */
EMBERQ_API int emberq_fd(emberq *queue);

/*
 * Ends the handle's current wait, or else its next one, with -EINTR. Safe from any thread and from
 * a signal handler.
 */
EMBERQ_API void emberq_interrupt(emberq *queue);

/* What a handle can tell without the daemon. Set `size` before the call. */
typedef struct emberq_info {
    size_t size; /* sizeof(emberq_info) */
    uint64_t ring_size;
    uint64_t max_message;
    uint64_t producer_deaths;
    uint32_t producers;
    uint32_t seals;
    uint32_t sealed;
    uint32_t ended;          /* sealed and drained */
    uint64_t record_size;    /* of the queue's record type; 0 if it has none */
    const char *record_type; /* its JSON, valid until the handle is closed; or NULL */
    const char *dir;         /* the daemon's folder, absolute; valid for as long */
    uint64_t id;             /* differs from that of any queue that replaces this one */
    uint32_t kind;           /* 0, or EMBERQ_KIND_CALLS */
} emberq_info;

EMBERQ_API int emberq_get_info(emberq *queue, emberq_info *info);

/* Reading logs. A reader takes nothing and writes nothing, so there can be any number. */

typedef struct emberq_log_reader emberq_log_reader;

#define EMBERQ_LOG_LINE 0
#define EMBERQ_LOG_MISSED 1 /* lines that were overwritten, or never finished */
#define EMBERQ_LOG_ENDED 2  /* the run's port was finished or closed */
#define EMBERQ_LOG_DIED 3   /* its process ended without that */

/* The library owns it, so later versions can add fields at its end. */
typedef struct emberq_log_record {
    uint32_t event;
    int32_t pid;         /* as the daemon sees it */
    uint64_t run;        /* each port's number, from 1; 0 for the lines of runs that were dropped */
    uint64_t runs;       /* how many the log has had */
    const char *command; /* printable */
    uint64_t missed;     /* how many lines */

    /* A line's. Its texts may have any bytes, and are followed by a NUL. */
    uint64_t time_ns; /* since the first line of the run's kernels, or of its host threads */
    int64_t block;    /* -1 on a host thread */
    uint32_t thread;  /* in the block, or as gettid(2) has it */
    uint32_t line;
    const char *file; /* without its folder */
    const char *text;
    size_t text_size;
} emberq_log_record;

/* Creates a missing log, as emberq_open() does a queue. `options` may be NULL. */
EMBERQ_API int emberq_log_reader_open(emberq_log_reader **reader, const char *name, int follow,
                                      const emberq_options *options);

/*
 * Gives the next record, which lasts until the next call. After all that the log had, the result is
 * -EPIPE. A reader that follows waits instead, and gets -EIDRM after a deleted log's last record.
 * At timeout 0 it gets -EAGAIN each time that it has been through the log, even if more has come.
 */
EMBERQ_API int emberq_log_read(emberq_log_reader *reader, const emberq_log_record **record,
                               int64_t timeout_ns);

/* NULL is ignored. */
EMBERQ_API void emberq_log_reader_close(emberq_log_reader *reader);

/* Managing: each call is one request to the daemon. `options` may be NULL. */

/* Succeeds if the queue exists with the same settings. */
EMBERQ_API int emberq_create(const char *name, const emberq_options *options);
EMBERQ_API int emberq_delete(const char *name, const emberq_options *options);

/* Drops the waiting messages. `dropped` may be NULL. */
EMBERQ_API int emberq_purge(const char *name, const emberq_options *options, uint64_t *dropped);

/* The library allocates these two, so later versions can add fields at their ends. */
typedef struct emberq_client {
    const struct emberq_client *next;
    const char *command;
    int32_t pid; /* as the daemon sees it; 0 from a pid namespace that it cannot see */
    uint32_t uid;
    uint32_t role; /* EMBERQ_PUSH and EMBERQ_POP bits */
    uint32_t gpu;  /* 1 for a GPU port */
    uint64_t held;
    const char *blocking; /* "reservation" or "hold" while it holds a ring up, else NULL */
    uint64_t blocking_ms; /* for at least this long */
    uint64_t full_ms;     /* how long a push port's ring has been full; 0 if it is not */
} emberq_client;

typedef struct emberq_stats {
    const struct emberq_stats *next;
    const char *name;
    const char *damage; /* NULL, or why the queue cannot be used; its counts are then 0 */
    uint64_t messages;  /* waiting */
    uint64_t held;
    uint64_t pushed;
    uint64_t popped;
    uint64_t purged;
    uint64_t ring_size;
    uint64_t max_message;
    uint64_t used;     /* bytes in use, in all rings */
    uint64_t capacity; /* bytes of all rings */
    uint64_t memory;   /* bytes of the queue's file */
    uint64_t producer_deaths;
    uint64_t consumer_deaths;
    uint32_t producers; /* seals needed */
    uint32_t seals;
    uint32_t sealed;
    uint32_t ended;
    uint32_t uid;
    uint32_t gid;
    uint32_t mode;
    const emberq_client *clients;
    uint32_t fill; /* percent in use of the fullest ring; 0 only if all are empty */
    const char
        *refusal; /* emberq_list: as `damage`, for a sound queue that the daemon cannot serve */
    uint64_t record_size;    /* of the queue's record type; 0 if it has none */
    const char *record_type; /* emberq_stat: its JSON, or NULL */
    uint32_t kind;           /* 0 or an EMBERQ_KIND_*; a log's lines count as messages */
    uint64_t calls;          /* in flight: requests that are waiting or held, and have a caller */
    uint64_t inboxes;        /* one for each handle that has called, and each call port */
} emberq_stats;

EMBERQ_API int emberq_stat(emberq_stats **stats, const char *name, const emberq_options *options);

/* Chains the queues that the caller may open, by name. `*stats` is NULL when there is none. */
EMBERQ_API int emberq_list(emberq_stats **stats, const emberq_options *options);
EMBERQ_API void emberq_stats_free(emberq_stats *stats);

/* Sends one request of the control protocol. On success, free(3) `*reply`, its JSON text. */
EMBERQ_API int emberq_control(char **reply, const char *request, const emberq_options *options);

/* One line on this thread's last failure: the cause and, where there is one, the remedy. */
EMBERQ_API const char *emberq_error(void);

/* The version of the library in use; EMBERQ_VERSION is that of the headers. */
EMBERQ_API const char *emberq_version(void);

#ifdef __cplusplus
}
#endif

#endif
