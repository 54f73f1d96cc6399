/*
 * All the queues of one folder. Each is a file NAME.queue, and beside it NAME.access with its
 * owner, group and mode, which is kept out of the reach of those who map the queue.
 */
#pragma once

#include "queue.h"

struct store {
    const char *path;
    int folder; /* borrowed */
    struct quota quota;
    struct queue **queues; /* sorted by name */
    size_t count;
    size_t capacity;
    struct queue *deleted;    /* whose memory is still in use */
    struct request *drafters; /* that are making a queue, each of another name */
    bool is_doomed;           /* the queues are to end with the daemon */
};

/* Lists the queues in the folder. The first sweep takes them over. */
int store_open(struct store *store, const char *path, int folder, const struct limits *limits);

/* Leaves the files for the next daemon, unless the store is doomed. */
void store_close(struct store *store);

struct queue *store_find(const struct store *store, const char *name);

/* The index of the first queue whose name sorts after `name`. */
size_t store_index_after(const struct store *store, const char *name);

/* Makes the complete file `draft`, open as `fd`, the queue `name`, in place of any other. */
int store_adopt(struct store *store, const char *draft, int fd, const char *name,
                const struct access *access);

/* Ends all use of the queue, and deletes its files. It stays charged until it is freed. */
void store_remove(struct store *store, struct queue *queue);

/* Frees the deleted queues that no client or request has any longer. */
void store_free_deleted(struct store *store);

/* Sweeps the queues that have clients, or only the suspected. Says whether any is still that. */
bool store_sweep(struct store *store, bool only_suspected);

/* The memory of the queues whose files somebody else has deleted. */
uint64_t store_lost_bytes(const struct store *store);

/* The name of the queue that a file belongs to, if it has that suffix. */
bool store_name_of(const char *file, const char *suffix, char name[NAME_MAX_LENGTH + 1]);
