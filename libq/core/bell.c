#include "core/bell.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/step.h"

bool bell_sleep(uint32_t *bell, uint32_t key, uint32_t band, int64_t until)
{
    struct timespec time = {until / 1000000000, until % 1000000000};

    STEP(sleep_armed);
    return syscall(SYS_futex, bell, FUTEX_WAIT_BITSET, key, until == INT64_MAX ? NULL : &time, NULL,
                   band) == 0;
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

void bell_wake_one(uint32_t *bell, uint32_t bands)
{
    syscall(SYS_futex, bell, FUTEX_WAKE_BITSET, 1, NULL, NULL, bands);
}

int bell_wake_among(uint32_t *bell, uint32_t bands)
{
    uint32_t key = load_relaxed(bell) | 1;

    compare_swap(bell, &key, key + 1);
    STEP(wake_next_due);
    syscall(SYS_futex, bell, FUTEX_WAKE_BITSET, INT_MAX, NULL, NULL, BELL_OUT_OF_LINE);
    bell_wake_one(bell, bands);
    return 0;
}

int bell_wake_next(uint32_t *bell)
{
    return bell_wake_among(bell, ~BELL_OUT_OF_LINE);
}
