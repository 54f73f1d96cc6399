#include "emulator/fiber.h"

#include <stdlib.h>
#include <sys/mman.h>

/* Only the pages that a lane touches cost memory. */
#define STACK_SIZE (256UL * 1024)
#define GUARD_SIZE (64UL * 1024)

/* Weak, so that a sanitized program is served by a library that was built without. */
#define WEAK __attribute__((weak, visibility("default")))
WEAK void __sanitizer_start_switch_fiber(void **frames, const void *stack, size_t size);
WEAK void __sanitizer_finish_switch_fiber(void *frames, const void **stack, size_t *size);
WEAK void __asan_unpoison_memory_region(const volatile void *memory, size_t size);
WEAK void *__tsan_get_current_fiber(void);
WEAK void *__tsan_create_fiber(unsigned flags);
WEAK void __tsan_destroy_fiber(void *fiber);
WEAK void __tsan_switch_to_fiber(void *fiber, unsigned flags);
WEAK void __tsan_acquire(void *address);
WEAK void __tsan_release(void *address);

#define TSAN_NO_SYNC 1U

/* Set only for a fiber's first turn. */
static _Thread_local struct fiber *starter, *starting;

static void fiber_start(void)
{
    void (*entry)(void) = starting->entry;

    /* This is also how the bounds of an adopted stack become known. */
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(NULL, &starter->stack, &starter->stack_size);
    starting->entry = NULL;
    entry();
    abort();
}

void fiber_adopt(struct fiber *fiber)
{
    *fiber = (struct fiber){0};
    if (__tsan_get_current_fiber)
        fiber->tsan_thread = __tsan_get_current_fiber();
}

bool fiber_create(struct fiber *fiber, void (*entry)(void), unsigned colour)
{
    char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

    if (mapping == MAP_FAILED)
        return false;
    if (mprotect(mapping, GUARD_SIZE, PROT_NONE) < 0) {
        munmap(mapping, GUARD_SIZE + STACK_SIZE);
        return false;
    }
    *fiber = (struct fiber){
        .entry = entry,
        .mapping = mapping,
        .stack = mapping + GUARD_SIZE,
        .stack_size = STACK_SIZE,
        .tsan_thread = __tsan_create_fiber ? __tsan_create_fiber(0) : NULL,
    };
    /* Stacks with the same alignment would all compete for a few sets of the cache. */
    context_prepare(&fiber->context, mapping + GUARD_SIZE, STACK_SIZE - colour % 64 * 576UL,
                    fiber_start);
    return true;
}

void fiber_destroy(struct fiber *fiber)
{
    if (!fiber->mapping)
        return;
    if (__tsan_destroy_fiber)
        __tsan_destroy_fiber(fiber->tsan_thread);
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(fiber->stack, fiber->stack_size);
    munmap(fiber->mapping, GUARD_SIZE + STACK_SIZE);
}

static void fiber_leave(struct fiber *from, struct fiber *to, void **asan_frames)
{
    if (to->entry) {
        starter = from;
        starting = to;
    }
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(asan_frames, to->stack, to->stack_size);
    if (__tsan_switch_to_fiber)
        __tsan_switch_to_fiber(to->tsan_thread, TSAN_NO_SYNC);
    emberq_context_swap(&from->context, &to->context);
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(from->asan_frames, NULL, NULL);
}

void fiber_switch(struct fiber *from, struct fiber *to)
{
    fiber_leave(from, to, &from->asan_frames);
}

void fiber_exit(struct fiber *from, struct fiber *to)
{
    fiber_leave(from, to, NULL);
    abort();
}

void fiber_release(void *key)
{
    if (__tsan_release)
        __tsan_release(key);
}

void fiber_acquire(void *key)
{
    if (__tsan_acquire)
        __tsan_acquire(key);
}
