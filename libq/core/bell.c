#include "core/bell.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/step.h"

void bell_sleep(uint32_t *bell, uint32_t key, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / 1000000000, timeout_ns % 1000000000};

    STEP(sleep_armed);
    syscall(SYS_futex, bell, FUTEX_WAIT, key, timeout_ns < 0 ? NULL : &timeout, NULL, 0);
}

/* Two wakers at once leave the word odd again, which costs the next one a needless call. */
int bell_wake(uint32_t *bell)
{
    int saved = errno; /* signal handlers come here */

    if (!GUARD(wake_is_one_step))
        fetch_add(bell, 1);
    STEP(wake_due);
    syscall(SYS_futex, bell, FUTEX_WAKE_OP, INT_MAX, 0L, bell,
            FUTEX_OP((GUARD(bell_counts) ? FUTEX_OP_ADD : FUTEX_OP_ANDN), 1, FUTEX_OP_CMP_EQ, 0));
    errno = saved;
    return 0;
}
