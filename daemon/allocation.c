#include "allocation.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/statvfs.h>

#include <emberq/detail/layout.h>

#include "chore.h"
#include "common/units.h"
#include "core/step.h"

#define STEP_BYTES (8ULL << 20)

static int refuse_space(const struct allocation *allocation, struct refusal *refusal)
{
    struct statvfs space = {0};

    fstatvfs(allocation->fd, &space);
    return refuse(
        refusal, ENOSPC,
        "%.160s has %s free of %s, and this needs %s; ask for a smaller --size, or give "
        "the daemon a larger tmpfs (--shm-size in a container, run-emberq.mount under systemd)",
        allocation->folder, units_size(space.f_bavail * space.f_frsize + allocation->done).text,
        units_size(space.f_blocks * space.f_frsize).text, units_size(allocation->length).text);
}

bool allocation_fits(const struct allocation *allocation, uint64_t freed)
{
    struct statvfs space;

    return fstatvfs(allocation->fd, &space) < 0 || !space.f_blocks ||
           space.f_bavail * space.f_frsize + freed >= allocation->length;
}

int allocation_begin(struct allocation *allocation, const struct charge *refund,
                     struct refusal *refusal)
{
    allocation->done = 0;

    int error = allocation_fits(allocation, 0)
                    ? account_check(allocation->charge.account, allocation->length, refund, refusal)
                    : refuse_space(allocation, refusal);

    if (!error)
        charge_set(&allocation->charge, allocation->length);
    return error && chores_are_pending() ? STEP_AFTER_CHORES : error;
}

int allocation_step(struct allocation *allocation, struct refusal *refusal)
{
    uint64_t left = allocation->length - allocation->done;
    uint64_t step = left < STEP_BYTES ? left : STEP_BYTES;
    int error = posix_fallocate(allocation->fd, (off_t)(allocation->offset + allocation->done),
                                (off_t)step);

    if (error == EINTR)
        return STEP_AGAIN;
    if (error == ENOSPC)
        return refuse_space(allocation, refusal);
    if (error)
        return refuse_system(refusal, error, "allocate the queue's memory");
    STEP(allocated);
    allocation->done += step;
    return step < left ? STEP_AGAIN : 0;
}

void allocation_end(struct allocation *allocation)
{
    charge_set(&allocation->charge, 0);
}

uint64_t random_salt(void)
{
    uint64_t salt = 0;

    while (getrandom(&salt, sizeof salt, 0) < 0 && errno == EINTR)
        continue;
    return salt | EMBERQ_SALT_BIT;
}
