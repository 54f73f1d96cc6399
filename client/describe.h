/* Figures and states in words, the same in every command that shows them. */
#pragma once

#include <stdbool.h>

#include <emberq/emberq.h>

struct phrase {
    char text[160];
};

/* "250ms", "1.5s", "2m05s", "3h10m". */
struct phrase describe_duration(int64_t nanoseconds);

/* In at most five characters, and in powers of 1000: "7", "0.5", "12.3k", "450M". */
struct phrase describe_amount(double amount);

/* "open", "calls" (an open call queue), "sealed", "ended", "log", "damaged" or "refused". */
const char *describe_state(const emberq_stats *queue);

/* Why it is one of the last two, or NULL. */
const char *describe_fault(const emberq_stats *queue);

/* What `create` needs to make that kind, behind a space; or "". */
const char *describe_kind_option(uint32_t kind);

/* Whether any in the chain is a call queue. Tables then have a column for calls in flight. */
bool has_call_queue(const emberq_stats *queues);

/* "producer", "GPU consumer", "caller" and so on. */
const char *describe_role(const emberq_stats *queue, const emberq_client *client);

/* Its command, safe to print: a client can write anything there. */
struct phrase describe_command(const emberq_client *client);

/* The client that has been holding the queue up for longest, or NULL. */
const emberq_client *find_blocker(const emberq_stats *queue);

/* The same if that has been a second or more: a brief hold is just a consumer at work. */
const emberq_client *find_lasting_blocker(const emberq_stats *queue);

/* "pid 12 (python3) has had a reservation open for 5s". */
struct phrase describe_blocker(const emberq_client *client);

/* The push port whose ring has been full for longest, or NULL. */
const emberq_client *find_full_port(const emberq_stats *queue);

/* The same if that has been a second or more: a consumer that makes room is only slower. */
const emberq_client *find_lasting_full_port(const emberq_stats *queue);

/* "the GPU port of pid 12 (python3) has had no room in its ring for 5s". */
struct phrase describe_full_port(const emberq_client *port);

/* A client that both pushes and pops counts as both. Ports count only as ports. */
struct census {
    unsigned producers;
    unsigned consumers;
    unsigned ports;
};

struct census count_clients(const emberq_stats *queue);
