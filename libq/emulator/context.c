/*
 * A wave switches once per lane for every vote, so on x86-64 and aarch64 a swap is a few
 * instructions: it pushes the registers that a call must keep, changes stacks, and pops the other
 * fiber's. Both frames have one shape, so the notes for unwinders hold throughout. Elsewhere it is
 * swapcontext(3), which makes a system call.
 */
#include "emulator/context.h"

#include <stdint.h>

/* clang-format off */
#define ASSEMBLY(name, body)                                                                       \
    __asm__(".pushsection .text; .p2align 4; .globl " #name "; .hidden " #name "\n"                \
            ".type " #name ", %function; " #name ": .cfi_startproc\n" body                         \
            ".cfi_endproc; .size " #name ", . - " #name "; .popsection\n")

#if defined(CONTEXT_IS_UCONTEXT)

void emberq_context_swap(struct context *from, struct context *to)
{
    swapcontext(&from->saved, &to->saved);
}

void context_prepare(struct context *context, void *stack, size_t size, void (*start)(void))
{
    getcontext(&context->saved);
    context->saved.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    makecontext(&context->saved, start, 0);
}

#elif defined(__x86_64__)

#define SAVED_REGISTERS 6

ASSEMBLY(emberq_context_swap,
         ".irp name, rbp, rbx, r12, r13, r14, r15\n"
         "    push %\\name; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %\\name, 0\n"
         ".endr\n"
         "mov %rsp, (%rdi)\n"
         "mov (%rsi), %rsp\n"
         ".irp name, r15, r14, r13, r12, rbx, rbp\n"
         "    pop %\\name; .cfi_adjust_cfa_offset -8; .cfi_restore %\\name\n"
         ".endr\n"
         "ret\n");

/* The first swap pops zeros and returns into `start`, whose own return address is 0. */
void context_prepare(struct context *context, void *stack, size_t size, void (*start)(void))
{
    uintptr_t *top = (uintptr_t *)((char *)stack + size);

    top[-2] = (uintptr_t)start;
    context->stack_pointer = top - 2 - SAVED_REGISTERS;
}

#else

#define SAVED_REGISTERS 20
#define EACH_PAIR(step)                                                                            \
    step(x19, x20, 0) step(x21, x22, 16) step(x23, x24, 32) step(x25, x26, 48) step(x27, x28, 64)  \
    step(x29, x30, 80) step(d8, d9, 96) step(d10, d11, 112) step(d12, d13, 128) step(d14, d15, 144)
#define SAVE(a, b, at)                                                                             \
    "stp " #a ", " #b ", [sp, " #at "]\n"                                                          \
    ".cfi_rel_offset " #a ", " #at "; .cfi_rel_offset " #b ", " #at " + 8\n"
#define RESTORE(a, b, at)                                                                          \
    "ldp " #a ", " #b ", [sp, " #at "]; .cfi_restore " #a "; .cfi_restore " #b "\n"

/*
 * Hint 34 is BTI's landing pad, for a call through a linker's veneer; `ret` needs none. The return
 * address is not signed here, and the callers sign theirs against their own stacks.
 */
ASSEMBLY(emberq_context_swap,
         "hint 34\n"
         "sub sp, sp, 160; .cfi_adjust_cfa_offset 160\n"
         EACH_PAIR(SAVE)
         "mov x2, sp; str x2, [x0]\n"
         "ldr x2, [x1]; mov sp, x2\n"
         EACH_PAIR(RESTORE)
         "add sp, sp, 160; .cfi_adjust_cfa_offset -160\n"
         "ret\n");

/* A fiber's outermost frame, at which unwinding stops. */
void emberq_context_base(void);
ASSEMBLY(emberq_context_base, ".cfi_undefined x30; blr x19\n");

/* The first swap returns into that frame, with zeros in all but these two registers. */
void context_prepare(struct context *context, void *stack, size_t size, void (*start)(void))
{
    uintptr_t *saved = (uintptr_t *)((char *)stack + size) - SAVED_REGISTERS;

    saved[0] = (uintptr_t)start;                /* x19 */
    saved[11] = (uintptr_t)emberq_context_base; /* x30 */
    context->stack_pointer = saved;
}

#endif
