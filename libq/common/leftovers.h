/*
 * Removing what a daemon has left in its folder. The folder may hold other people's files, so a
 * name alone never condemns a queue.
 */
#pragma once

#include <stdbool.h>

bool leftover_is_draft(const char *file);

/* Whether `file` is a queue's access record. */
bool leftover_is_record(int folder, const char *file);

/* Removes every queue, sound or not, for a caller that has locked the pid file. */
int leftovers_remove_queues(int folder);

/* Removes all of emberq's files, and leaves the folder. -EBUSY if a daemon serves it. */
int leftovers_clear(const char *path);
