#include "api/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/error.h"
#include "api/process.h"
#include "api/waiter.h"
#include "core/sources.h"

struct watcher {
    struct file file; /* its own, since a file is for one thread */
    struct sources sources;
    struct waiter waiter;
    pthread_t thread;
    pthread_mutex_t lock; /* keeps `signalled` and the eventfd in step */
    pthread_cond_t was_reset;
    bool signalled;
    bool stopping;
    int fd;
};

static int attempt_ready(void *sources)
{
    return sources_are_ready(sources) ? 0 : -EAGAIN;
}

static enum wake wake(void *sources)
{
    return sources_wake(sources);
}

static void *watch(void *context)
{
    struct watcher *watcher = context;
    struct wait wait = {
        .attempt = attempt_ready,
        .wake = wake,
        .context = &watcher->sources,
        .bell = &watcher->file.shared->readable,
    };

    pthread_mutex_lock(&watcher->lock);
    while (!watcher->stopping) {
        if (watcher->signalled) {
            pthread_cond_wait(&watcher->was_reset, &watcher->lock);
            continue;
        }
        pthread_mutex_unlock(&watcher->lock);
        waiter_run(&watcher->waiter, &wait, EMBERQ_FOREVER);
        pthread_mutex_lock(&watcher->lock);
        watcher->signalled = true;
        eventfd_write(watcher->fd, 1);
    }
    pthread_mutex_unlock(&watcher->lock);
    return NULL;
}

static int watcher_start(struct watcher *watcher, const struct file *file, struct emberq_seat *seat)
{
    int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int error = fd < 0 ? -errno : file_open(&watcher->file, fd);

    if (error && fd >= 0)
        close(fd);
    if (!error) {
        watcher->file.visiting = &seat->visiting[1];
        sources_init(&watcher->sources, &watcher->file);
        watcher->signalled = sources_are_ready(&watcher->sources);
        watcher->fd = eventfd(watcher->signalled, EFD_CLOEXEC | EFD_NONBLOCK);
        error = watcher->fd < 0 ? -errno : 0;
    }
    if (error)
        return fail(error, "cannot make a descriptor for the queue: %s", strerror(-error));
    error = process_start_thread(&watcher->thread, "emberq-watch", watch, watcher);
    if (error)
        close(watcher->fd);
    return error;
}

int watcher_new(struct watcher **watcher, const struct file *file, struct emberq_seat *seat)
{
    struct watcher *made = malloc(sizeof *made);

    if (!made)
        return fail_out_of_memory();
    *made = (struct watcher){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .was_reset = PTHREAD_COND_INITIALIZER,
    };

    int error = watcher_start(made, file, seat);

    if (error) {
        file_close(&made->file);
        free(made);
        return error;
    }
    *watcher = made;
    return 0;
}

void watcher_free(struct watcher *watcher, bool inherited)
{
    if (!watcher)
        return;
    if (inherited) {
        file_forget(&watcher->file);
    } else {
        pthread_mutex_lock(&watcher->lock);
        watcher->stopping = true;
        pthread_cond_signal(&watcher->was_reset);
        pthread_mutex_unlock(&watcher->lock);
        waiter_interrupt(&watcher->waiter);
        pthread_join(watcher->thread, NULL);
        file_close(&watcher->file);
    }
    close(watcher->fd);
    free(watcher);
}

int watcher_fd(const struct watcher *watcher)
{
    return watcher->fd;
}

void watcher_reset(struct watcher *watcher)
{
    eventfd_t count;

    pthread_mutex_lock(&watcher->lock);
    if (watcher->signalled) {
        eventfd_read(watcher->fd, &count);
        watcher->signalled = false;
        pthread_cond_signal(&watcher->was_reset);
    }
    pthread_mutex_unlock(&watcher->lock);
}
