/* What the library needs to know about the process: its forks, and its own threads. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include <emberq/detail/short_path.h>

/* Differs between a parent and its child. */
extern uint32_t process_generation __attribute__((visibility("hidden")));

/*
 * No fork happens between these two. A child that inherited a seat's descriptor would keep the seat
 * alive after its parent's death.
 */
void process_hold_forks(void);
void process_allow_forks(void);

/* Short paths that a child finds closed. It has no mapping of the queue, and they do not check. */
struct fork_ward {
    struct emberq_short_paths *paths;
    struct fork_ward *previous;
    struct fork_ward *next;
};

void process_add_ward(struct fork_ward *ward, struct emberq_short_paths *paths);
void process_remove_ward(struct fork_ward *ward);

/* Starts a thread that receives no signals. Returns 0 or a negative errno. */
int process_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
