/*
 * The consumer's loop. An AMD compiler may turn any second way back to a loop's top into an inner
 * loop, and park the lanes that do not take it. Those that got no message would then wait for one,
 * while those that did never handle theirs. It may also move the code before a `break` to behind
 * the loop, where it waits for every other lane.
 *
 * So the body is an inner loop that runs at most once, and `continue` and `break` only leave that.
 * The real loop has one back edge and one exit, both on a vote, which no compiler may copy or skip.
 */
#ifndef EMBERQ_DETAIL_EACH_H
#define EMBERQ_DETAIL_EACH_H

#include <emberq/detail/pop.h>

struct emberq_each {
    emberq_gpu queue;
    emberq_gpu_message *message;
    int *result;
    emberq_lanes lanes; /* who entered the loop together; they all keep voting */
    emberq_lanes going;
    int has_message;
    int is_done;
};

__attribute__((nonnull)) EMBERQ_INLINE struct emberq_each
emberq_each_begin(emberq_lanes lanes, emberq_gpu queue, emberq_gpu_message *message, int *result)
{
    struct emberq_each each = {queue, message, result, lanes, lanes, 0, 0};

    *result = 0;
    return each;
}

/* A lane with a message counts as done until it has come to the end of the body. */
EMBERQ_INLINE void emberq_each_acquire(struct emberq_each *each, emberq_u32 size)
{
    each->has_message = 0;
    if (each->is_done)
        return;

    int result =
        emberq_acquire_sized_among(each->going, each->queue, size, each->message, EMBERQ_FOREVER);

    each->has_message = result == 0;
    each->is_done = result != -EAGAIN;
    *each->result = result;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is a name that it declares */
#define EMBERQ_EACH_LOOP(each, active, size, queue, message, result)                               \
    for (struct emberq_each each = emberq_each_begin(active, queue, message, result); each.going;  \
         each.going = emberq_raw_ballot(each.lanes, !each.is_done))                                \
        for (emberq_each_acquire(&each, size); each.has_message;                                   \
             each.has_message = each.is_done = 0)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
