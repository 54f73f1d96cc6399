/* The part of a fiber that depends on the processor: its registers, and a switch between them. */
#pragma once

#include <stddef.h>

#if (defined(__x86_64__) || defined(__aarch64__)) && !defined(EMBERQ_UCONTEXT)
struct context {
    void *stack_pointer;
};
#else
#define CONTEXT_IS_UCONTEXT 1
#include <ucontext.h>

struct context {
    ucontext_t saved;
};
#endif

/* The first swap to it calls `start`, which must not return. The stack is zeroed, and aligned. */
void context_prepare(struct context *context, void *stack, size_t size, void (*start)(void));

void emberq_context_swap(struct context *from, struct context *to);
