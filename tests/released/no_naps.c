/*
 * The release's producers look again now and then, which would hide a wake that never came. With
 * $NO_NAPS, its puppet sleeps until it is woken. The linker sends the library's syscall() here.
 */
#include <linux/futex.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>

long real_syscall(long number, ...) __asm__("__real_syscall");
long wrapped_syscall(long number, uint32_t *word, int operation, long value, long timeout,
                     long other, long last) __asm__("__wrap_syscall");

long wrapped_syscall(long number, uint32_t *word, int operation, long value, long timeout,
                     long other, long last)
{
    if (number == SYS_futex && operation == FUTEX_WAIT && getenv("NO_NAPS"))
        timeout = 0;
    return real_syscall(number, word, operation, value, timeout, other, last);
}
