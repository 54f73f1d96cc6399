#include "chore.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/sync.h"

#define SHORT_BYTES (16 << 20) /* a few milliseconds */
#define STACK_BYTES (256 << 10)

struct worker {
    struct worker *next;
    struct chore chore;
    pthread_t thread;
    bool is_done;
    bool is_joined;
};

static struct worker *workers;
static void (*wake_loop)(void *context);
static void *wake_context;

static void perform(const struct chore *chore)
{
    if (chore->work)
        chore->work(chore);
    if (chore->fd >= 0)
        close(chore->fd);
}

static void finish(struct chore *chore)
{
    charge_set(&chore->charge, 0);
    if (chore->then)
        chore->then(chore->context);
}

static void *worker_run(void *context)
{
    struct worker *worker = context;

    perform(&worker->chore);
    store_release(&worker->is_done, true); /* [chore] */
    wake_loop(wake_context);
    return NULL;
}

static bool worker_start(const struct chore *chore)
{
    struct worker *worker = malloc(sizeof *worker);
    pthread_attr_t attributes;

    if (!worker)
        return false;
    *worker = (struct worker){.next = workers, .chore = *chore};
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    int error = pthread_create(&worker->thread, &attributes, worker_run, worker);

    pthread_attr_destroy(&attributes);
    if (error)
        free(worker);
    else
        workers = worker;
    return !error;
}

static void worker_join(struct worker *worker)
{
    if (!worker->is_joined)
        pthread_join(worker->thread, NULL);
    worker->is_joined = true;
}

void chore_start(struct chore chore)
{
    if (chore.length > SHORT_BYTES && wake_loop && worker_start(&chore))
        return;
    perform(&chore);
    finish(&chore);
}

void chore_close(int fd, struct charge *charge)
{
    chore_start((struct chore){.fd = fd, .length = charge->bytes, .charge = *charge});
    charge->bytes = 0;
}

void chores_report_to(void (*wake)(void *context), void *context)
{
    chores_await();
    wake_loop = wake;
    wake_context = context;
    chores_finish();
}

void chores_finish(void)
{
    for (struct worker **link = &workers, *worker; (worker = *link);) {
        if (!load_acquire(&worker->is_done)) { /* [chore] */
            link = &worker->next;
            continue;
        }
        *link = worker->next;
        worker_join(worker);
        finish(&worker->chore);
        free(worker);
    }
}

bool chores_are_pending(void)
{
    return workers;
}

void chores_await(void)
{
    for (struct worker *worker = workers; worker; worker = worker->next)
        worker_join(worker);
}
