/*
 * The descriptor behind emberq_fd(). Producers only ring a futex, so a thread waits on that and
 * signals an eventfd. It rests from then until the handle has found the queue empty.
 */
#pragma once

#include "core/file.h"

struct watcher;

int watcher_new(struct watcher **watcher, const struct file *file, struct emberq_seat *seat);

/* `inherited`: this is a child of the process whose thread it is. NULL is ignored. */
void watcher_free(struct watcher *watcher, bool inherited);

int watcher_fd(const struct watcher *watcher);

/* The handle has found nothing to take. */
void watcher_reset(struct watcher *watcher);
