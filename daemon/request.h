/*
 * One control request, from its line to its reply. It knows nothing of sockets. A request that has
 * much to do works in steps, and the daemon serves others in between.
 */
#pragma once

#include <cjson/cJSON.h>

#include "allocation.h"
#include "arguments.h"
#include "store.h"

struct request {
    struct store *store;
    const struct peer *peer;
    bool has_unread_files; /* the client has yet to take those of its last "open" */

    const struct verb *verb;
    struct arguments arguments;
    bool needs_client; /* it is void once its client has hung up */
    struct refusal refusal;
    int result;
    cJSON *reply;
    bool reply_is_incomplete; /* memory ran out */
    int files[2];             /* to be sent with the reply, or -1 */
    uint32_t region;          /* that "attach" has opened, or 0 */
    bool stops_daemon;

    /* What lasts from step to step. */
    struct queue *queue; /* counts this request among its jobs */
    struct allocation allocation;
    struct file_name draft; /* of a queue being created; its descriptor is the allocation's */
    struct request *next_drafter;
    struct purge *purge;
    int64_t count_until; /* when "stat" and "list" stop waiting for ports' rings to be counted */
    char last_listed[NAME_MAX_LENGTH + 1];
};

/* With the first three fields set and the rest zero. `line[length]` is NUL. */
void request_begin(struct request *request, const char *line, size_t length);

/* Returns true once the request is finished. */
bool request_step(struct request *request);

/* The reply's text, without a line end, for free(3). NULL if memory ran out. */
char *request_render(struct request *request);

/* The same for a refusal that belongs to no request. */
char *refusal_render(const struct refusal *refusal, int error);

/* Closes `region` again, since its client will never hear of it. */
void request_undo_attach(struct request *request);

/* Deletes `draft`, unless it has become the queue. */
void request_drop_draft(struct request *request);

/* Frees everything, the files too unless the caller has taken them, whether finished or not. */
void request_end(struct request *request);

/* For the verbs. */

enum right {
    RIGHT_TO_OPEN,
    RIGHT_TO_MANAGE,
};

/* Sets `request->queue` to the queue named, if it exists and the peer has the right. */
int request_find_queue(struct request *request, enum right right);
void request_drop_queue(struct request *request);

/* Refuses unless that queue is a log exactly if `wants_log`. */
int request_check_kind(struct request *request, bool wants_log);

/* Refuses unless it is a call queue. */
int request_check_calls(struct request *request);

int request_refuse_log_size(struct request *request);

/* queue_use() on that queue. An error that the action did not put into words gets some. */
int request_use_queue(struct request *request, int (*action)(struct queue *queue, void *context),
                      void *context);

/* These do nothing but note it if `object` is NULL or memory runs out. */
cJSON *put_checked(struct request *request, cJSON *added);
void put_number(struct request *request, cJSON *object, const char *key, uint64_t value);
void put_text(struct request *request, cJSON *object, const char *key, const char *text);
void put_flag(struct request *request, cJSON *object, const char *key, bool flag);

/* Each returns 0, STEP_AGAIN, STEP_AFTER_CHORES or a refusal's error. */
int verb_create(struct request *request);
int verb_open(struct request *request);
int verb_attach(struct request *request);
int verb_purge(struct request *request);
int verb_stat(struct request *request);
int verb_list(struct request *request);
int verb_info(struct request *request);
