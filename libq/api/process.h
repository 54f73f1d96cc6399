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

/*
 * A child has no mapping of a queue, and the short paths do not check for a fork. So those that
 * have a ward are closed in the child. NULL: out of memory.
 */
struct fork_ward *process_add_ward(struct emberq_short_paths *paths);

/* It takes no lock, since the caller may have one that its own fork handler is waiting for. */
void process_remove_ward(struct fork_ward *ward);

/* Starts a thread that receives no signals. Returns 0 or a negative errno. */
int process_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
