/*
 * A queue, as the daemon knows it. The file is open and mapped only while somebody has a seat, a
 * request is using it or its regions need tending, so an idle queue costs little but this struct.
 */
#pragma once

#include "common/folder.h"
#include "common/wire.h"
#include "peer.h"
#include "quota.h"
#include "tend.h"

/* Since when a seat has been in the way with the same reservation or hold. */
struct obstacle {
    uint64_t mark;
    int64_t since;
};

struct mapping {
    struct file file;
    bool occupied[EMBERQ_SEATS];
    struct obstacle *obstacles; /* by seat */
    uint32_t obstacle_count;
    uint32_t occupants;
};

struct queue {
    char name[NAME_MAX_LENGTH + 1];
    int folder; /* borrowed */
    struct access access;
    struct emberq_header header;
    struct charge charge;
    uint64_t length; /* that the file is known to have */
    uint32_t inode;  /* its low half; tells this queue from one that replaces it */
    int error;       /* 0, or that with which the queue is refused */
    char reason[128];
    bool is_damaged;
    bool is_due; /* to be taken over */
    struct mapping *mapping;
    struct tending *tending; /* while it is mapped, or has regions */
    uint32_t jobs;           /* requests in progress, which keep it mapped and allocated */
    uint32_t suspicion;      /* quick looks still due, after a sign that a client has gone */
    bool removed;
    int remains; /* of a removed one: its file, or negative if that could not be opened */
    struct queue *next_deleted;
};

struct file_name {
    char text[NAME_MAX_LENGTH + 16];
};

struct file_name queue_file_name(const char *name, const char *suffix);

/* A new description of the queue's file, or a negative errno. */
int queue_open_file(const struct queue *queue);

/* The same, but takes the mapping's if there is one. That is then good only for unmapping. */
int queue_take_file(struct queue *queue);

/*
 * Maps the queue and runs `action` under the guard. -EBADMSG from it, a SIGBUS or a failed check of
 * the file marks the queue as damaged.
 */
int queue_use(struct queue *queue, int (*action)(struct queue *queue, void *context),
              void *context);

/*
 * An action for that. It reads the record type from the file and checks it. `text` is NULL, or the
 * place for a `char *` that is for free(3), and is NULL after a failure or if the queue has none.
 */
int queue_read_record_type(struct queue *queue, void *text);

/* Tells a client why queue_use() failed. */
int queue_refuse(const struct queue *queue, int error, struct refusal *refusal);

/* Refuses the queue from now on, and returns `error`. Its clients are told, if it is mapped. */
__attribute__((format(printf, 3, 4))) int queue_set_damage(struct queue *queue, int error,
                                                           const char *format, ...);

/* Whether the file has that much memory already, or could be given it within the limits. */
bool queue_may_take(const struct queue *queue, uint64_t bytes);

/* Brings the charge in line with what the file takes. */
void queue_recharge(struct queue *queue);

/* Whether another sweep is due soon. */
static inline bool queue_is_restless(const struct queue *queue)
{
    return queue->mapping && (queue->suspicion || queue->tending->is_busy);
}

/* Unmaps a queue that nobody is using. */
void queue_release(struct queue *queue);

/* Unmaps it whoever is using it, and changes nothing in it. */
void queue_unmap(struct queue *queue);
