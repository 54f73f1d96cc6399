/* Stacks that one thread switches between, in a way that ASan and TSan can follow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "emulator/context.h"

struct fiber {
    struct context context;
    void (*entry)(void);
    void *mapping;
    const void *stack;
    size_t stack_size;
    void *asan_frames;
    void *tsan_thread;
};

/* Makes `fiber` stand for the calling thread's own stack. It needs no fiber_destroy(). */
void fiber_adopt(struct fiber *fiber);

/* `entry` must not return. Fibers that take turns should have different `colour`s. */
bool fiber_create(struct fiber *fiber, void (*entry)(void), unsigned colour);
void fiber_destroy(struct fiber *fiber);

void fiber_switch(struct fiber *from, struct fiber *to);
_Noreturn void fiber_exit(struct fiber *from, struct fiber *to);

/* To TSan a switch orders nothing, so it finds races between fibers. These two make an order. */
void fiber_release(void *key);
void fiber_acquire(void *key);
