/*
 * The client's end of the control protocol. Each request has a connection of its own, so a handle
 * keeps none, and a daemon that restarts is simply found again.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include <cjson/cJSON.h>

#include <emberq/emberq.h>

struct call {
    const char *dir;    /* NULL: search */
    int64_t timeout_ns; /* 0: the default */
    uint64_t bytes;     /* that the daemon may have to allocate or drop first, which takes time */

    /* Results. The caller frees them with call_end(), after a failure too. */
    char *text;
    cJSON *reply;
    bool repeated; /* a daemon went away, perhaps after doing as it was asked */
    int file;      /* the queue's, if the daemon sent it; else -1 */
    void *seat;    /* with it comes the mapping that keeps the seat's lock */
    char folder[PATH_MAX];
};

void call_begin(struct call *call, const char *dir, int64_t timeout_ns);
void call_end(struct call *call);

/* Sends one line and reads the reply. The daemon's refusal is returned as an error. */
int call_send_text(struct call *call, const char *request);

/* The same, and deletes `request`, which is NULL if memory ran out while it was built. */
int call_send(struct call *call, cJSON *request);

/* Starts a request about a queue. */
int request_new(cJSON **request, const char *verb, const char *name);

/* These delete the request and set it to NULL if memory runs out. */
void request_add_number(cJSON **request, const char *key, uint64_t value);
void request_add_text(cJSON **request, const char *key, const char *text);
void request_add_true(cJSON **request, const char *key);
void request_add_kind(cJSON **request, const emberq_options *options);

/* Adds the settings for a new queue. Deletes the request if it fails. */
int request_add_settings(cJSON **request, struct call *call, const emberq_options *options);

/* 0, or NULL, for what is missing. */
uint64_t reply_number(const cJSON *object, const char *key);
const char *reply_text(const cJSON *object, const char *key);

/* Ends the mapping, and with it the seat. */
void seat_unmap(void *seat);
