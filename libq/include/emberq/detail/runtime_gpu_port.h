/*
 * A port's table of callbacks on HIP and on CUDA.
 *
 * A thread that has selected no CUDA device is on device 0. Selecting that again, or freeing memory
 * from there, would make a context on it, which takes hundreds of megabytes or is not allowed at
 * all. So the caller's device is never changed, and work for another gets a thread of its own.
 */
#ifndef EMBERQ_DETAIL_RUNTIME_GPU_PORT_H
#define EMBERQ_DETAIL_RUNTIME_GPU_PORT_H

#include <pthread.h>

template <class Work> static inline const char *emberq_on_device(int device, Work work)
{
    int current = 0;
    const char *failure = emberq_device_current(&current);

    if (failure || device == current)
        return failure ? failure : work();

    auto errand = [&] { failure = (failure = emberq_device_select(device)) ? failure : work(); };
    auto run = [](void *argument) -> void * {
        (*(decltype(errand) *)argument)();
        return NULL;
    };
    pthread_t thread;

    if (pthread_create(&thread, NULL, run, &errand))
        return "no thread can be started for the port's device";
    pthread_join(thread, NULL);
    return failure;
}

/* Memory that a port has from the runtime. It is given back by its address alone. */
struct emberq_loan {
    void *memory;
    int device;
    struct emberq_loan *next;
};

static struct emberq_loan *emberq_loans;
static pthread_mutex_t emberq_loans_lock = PTHREAD_MUTEX_INITIALIZER;

/* Maps `host`, or allocates if that is NULL. */
static inline const char *emberq_loan_take(int device, void *host, size_t size, uint64_t *address)
{
    struct emberq_loan *loan = (struct emberq_loan *)malloc(sizeof *loan);
    const char *failure = loan ? NULL : "out of host memory";
    void *memory = NULL;

    if (!failure && device < 0)
        failure = emberq_device_current(&device);
    if (!failure)
        failure = emberq_on_device(device, [&] {
            return host ? emberq_device_map(&memory, host, size)
                        : emberq_device_allocate(&memory, size);
        });
    if (failure) {
        free(loan);
        return failure;
    }
    pthread_mutex_lock(&emberq_loans_lock);
    *loan = {host ? host : memory, device, emberq_loans};
    emberq_loans = loan;
    pthread_mutex_unlock(&emberq_loans_lock);
    *address = (uint64_t)memory;
    return NULL;
}

/* Under the lock. */
static inline struct emberq_loan **emberq_loan_find(void *memory)
{
    struct emberq_loan **link = &emberq_loans;

    while ((*link)->memory != memory)
        link = &(*link)->next;
    return link;
}

static inline void emberq_loan_return(void *memory, void (*give_back)(void *memory))
{
    pthread_mutex_lock(&emberq_loans_lock);

    struct emberq_loan **link = emberq_loan_find(memory);
    struct emberq_loan *loan = *link;

    *link = loan->next;
    pthread_mutex_unlock(&emberq_loans_lock);

    auto work = [&]() -> const char * {
        give_back(memory);
        return NULL;
    };

    /* A stray context does less harm than a registration that outlasts its memory. */
    if (emberq_on_device(loan->device, work))
        work();
    free(loan);
}

static inline const char *emberq_runtime_allocate(void *, int device, size_t size,
                                                  uint64_t *address)
{
    return emberq_loan_take(device, NULL, size, address);
}

static inline void emberq_runtime_release(void *, uint64_t address)
{
    emberq_loan_return((void *)address, emberq_device_free);
}

static inline const char *emberq_runtime_map(void *, int device, void *memory, size_t size,
                                             uint64_t *address)
{
    return emberq_loan_take(device, memory, size, address);
}

static inline void emberq_runtime_unmap(void *, void *memory)
{
    emberq_loan_return(memory, emberq_device_unmap);
}

static inline const char *emberq_runtime_download(void *, uint64_t address, void *to, size_t size)
{
    pthread_mutex_lock(&emberq_loans_lock);

    int device = (*emberq_loan_find((void *)address))->device;

    pthread_mutex_unlock(&emberq_loans_lock);
    return emberq_on_device(device,
                            [&] { return emberq_vendor_transfer((void *)address, to, size); });
}

#endif
