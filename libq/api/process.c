#include "api/process.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "api/error.h"

uint32_t process_generation;

static pthread_mutex_t fork_lock;
static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static struct fork_ward wards = {NULL, &wards, &wards}; /* a ring, under the lock */

/* Recursive, since a program's own fork handler may close a handle. */
static void make_fork_lock(void)
{
    pthread_mutexattr_t kind;

    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&fork_lock, &kind);
    pthread_mutexattr_destroy(&kind);
}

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
    for (struct fork_ward *ward = wards.next; ward != &wards; ward = ward->next)
        *ward->paths = (struct emberq_short_paths){0};
    make_fork_lock();
}

static void add_handlers(void)
{
    make_fork_lock();
    pthread_atfork(before_fork, process_allow_forks, in_child);
}

void process_hold_forks(void)
{
    pthread_once(&handlers_once, add_handlers);
    before_fork();
}

void process_add_ward(struct fork_ward *ward, struct emberq_short_paths *paths)
{
    process_hold_forks();
    *ward = (struct fork_ward){paths, &wards, wards.next};
    ward->previous->next = ward->next->previous = ward;
    process_allow_forks();
}

void process_remove_ward(struct fork_ward *ward)
{
    process_hold_forks();
    ward->previous->next = ward->next;
    ward->next->previous = ward->previous;
    process_allow_forks();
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
