#include "api/process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "api/error.h"
#include "core/sync.h"

struct fork_ward {
    struct emberq_short_paths *paths; /* NULL while it is free */
    struct fork_ward *next;
};

uint32_t process_generation;

static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static struct fork_ward *wards; /* it only grows, under the lock */

static void before_fork(void)
{
    pthread_mutex_lock(&fork_lock);
}

void process_allow_forks(void)
{
    pthread_mutex_unlock(&fork_lock);
}

static void in_child(void)
{
    process_generation++;
    for (struct fork_ward *ward = wards; ward; ward = ward->next)
        if (ward->paths)
            *ward->paths = (struct emberq_short_paths){0};
    process_allow_forks();
}

static void add_handlers(void)
{
    pthread_atfork(before_fork, process_allow_forks, in_child);
}

void process_hold_forks(void)
{
    pthread_once(&handlers_once, add_handlers);
    before_fork();
}

struct fork_ward *process_add_ward(struct emberq_short_paths *paths)
{
    process_hold_forks();

    struct fork_ward *ward = wards;

    while (ward && load_seq_cst(&ward->paths))
        ward = ward->next;
    if (!ward && (ward = malloc(sizeof *ward))) {
        ward->next = wards;
        wards = ward;
    }
    if (ward)
        store_seq_cst(&ward->paths, paths);
    process_allow_forks();
    return ward;
}

void process_remove_ward(struct fork_ward *ward)
{
    store_seq_cst(&ward->paths, NULL);
}

int process_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int error = pthread_create(thread, NULL, run, argument);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return fail(-ENOMEM, "cannot start a thread: %s", strerror(error));
    pthread_setname_np(*thread, name);
    return 0;
}
