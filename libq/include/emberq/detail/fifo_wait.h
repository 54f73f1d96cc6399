/* The loops around a FIFO's rounds: a call that waits, and a work list. */
#ifndef EMBERQ_DETAIL_FIFO_WAIT_H
#define EMBERQ_DETAIL_FIFO_WAIT_H

#include <emberq/detail/fifo_round.h>

#define EMBERQ_FIFO_PENDING 1

/* Lanes with the same timeout run out together, though each has read the clock for itself. */
EMBERQ_INLINE int emberq_fifo_leave(emberq_lanes lanes, int result, emberq_i64 timeout_ns)
{
    emberq_lanes expired = emberq_raw_ballot(lanes, result == -ETIMEDOUT);

    if (expired)
        expired &= emberq_raw_match(lanes, (emberq_u64)timeout_ns);
    return result <= 0 ? result : expired ? -ETIMEDOUT : -EAGAIN;
}

/*
 * Every group gets a round before anyone pauses, so a full FIFO holds up no other. A push's lanes
 * leave one by one. A pop's leave as soon as one has a result: on AMD that lane would be parked
 * with its item, and handling it may be what brings the next.
 */
EMBERQ_INLINE int emberq_fifo_among(emberq_lanes lanes, struct emberq_fifo_request request,
                                    emberq_i64 timeout_ns)
{
    int is_valid = request.fifo.private_state &&
                   emberq_item_fits(request.item, request.extent, request.fifo.private_item_size);
    int result = is_valid ? EMBERQ_FIFO_PENDING : -EINVAL;
    emberq_lanes peers = emberq_raw_match(lanes, is_valid ? request.fifo.private_state : 0);
    struct emberq_wait wait = emberq_wait_begin(timeout_ns);
    int pushes = request.call == EMBERQ_FIFO_PUSH;

    EMBERQ_NO_UNROLL
    do {
        if (is_valid)
            result = emberq_fifo_round(emberq_group_of(peers & lanes), &request);
        if (result == -EAGAIN)
            result = (result = emberq_wait_verdict(&wait)) ? result : EMBERQ_FIFO_PENDING;

        emberq_lanes pending = emberq_raw_ballot(lanes, result > 0);

        if (!pushes && EMBERQ_GUARD(pops_leave_together) && pending != lanes)
            return emberq_fifo_leave(lanes, result, timeout_ns);
        if (pending)
            emberq_wait_pause(&wait, EMBERQ_LONGEST_PAUSE_NS);
        lanes = pending;
    } while (result > 0);
    return result;
}

EMBERQ_INLINE struct emberq_fifo_request emberq_fifo_request_of(emberq_fifo fifo,
                                                                enum emberq_fifo_call call,
                                                                const void *item, emberq_u64 extent)
{
    struct emberq_fifo_request request = {fifo, call, (unsigned char *)item, extent};

    return request;
}

EMBERQ_INLINE int emberq_fifo_push_among(emberq_lanes lanes, emberq_fifo fifo, emberq_u64 extent,
                                         const void *item, emberq_i64 timeout_ns)
{
    return emberq_fifo_among(lanes, emberq_fifo_request_of(fifo, EMBERQ_FIFO_PUSH, item, extent),
                             timeout_ns);
}

EMBERQ_INLINE int emberq_fifo_pop_among(emberq_lanes lanes, emberq_fifo fifo, emberq_u64 extent,
                                        void *item, emberq_i64 timeout_ns)
{
    int result = emberq_fifo_among(
        lanes, emberq_fifo_request_of(fifo, EMBERQ_FIFO_POP, item, extent), timeout_ns);

    emberq_raw_part(lanes, result != -EAGAIN || timeout_ns == 0);
    return result;
}

/* A work list has the shape of the consumer's loop in each.h, for the same reasons. */
struct emberq_fifo_each {
    struct emberq_fifo_request request;
    int *result;
    emberq_lanes lanes; /* who entered the loop together; they all keep voting */
    emberq_lanes peers; /* those of them with the same FIFO */
    emberq_lanes going;
    int has_item;
    int is_in_body; /* as has_item, but only the end of the body clears it */
    int is_done;
};

__attribute__((nonnull(5))) EMBERQ_INLINE struct emberq_fifo_each
emberq_fifo_each_begin(emberq_lanes lanes, emberq_fifo fifo, emberq_u64 extent, void *item,
                       int *result)
{
    struct emberq_fifo_each each = {emberq_fifo_request_of(fifo, EMBERQ_FIFO_TAKE, item, extent),
                                    result,
                                    lanes,
                                    (emberq_lanes)emberq_raw_match(lanes, fifo.private_state),
                                    lanes,
                                    0,
                                    0,
                                    0};

    *result = 0;
    return each;
}

/* A lane with an item counts as done until it has come to the end of the body. */
EMBERQ_INLINE void emberq_fifo_each_take(struct emberq_fifo_each *each)
{
    each->has_item = each->is_in_body = 0;
    if (each->is_done)
        return;

    int result = emberq_fifo_among(each->going, each->request, EMBERQ_FOREVER);

    each->has_item = each->is_in_body = result == 0;
    each->is_done = result != -EAGAIN;
    *each->result = result;
    if (!EMBERQ_GUARD(body_outlasts_pushes) && each->has_item) {
        EMBERQ_FIFO_ADD(&emberq_fifo_state_of(&each->request.fifo)->push.claims, -EMBERQ_FIFO_BODY);
        each->has_item = 0;
    }
}

/* The bodies stop counting as work only now, when what they have pushed counts. */
EMBERQ_INLINE void emberq_fifo_each_end(struct emberq_fifo_each *each)
{
    struct emberq_group group =
        emberq_group_of(emberq_raw_ballot(each->lanes, each->has_item) & each->peers);

    emberq_raw_sync(each->lanes); /* [work] */
    if (each->has_item && emberq_group_led_by_me(&group))
        emberq_atomic_sub(&emberq_fifo_state_of(&each->request.fifo)->push.claims,
                          emberq_group_size(&group) * EMBERQ_FIFO_BODY, EMBERQ_RELEASE, /* [work] */
                          EMBERQ_SCOPE_DEVICE);
    each->going = emberq_raw_ballot(each->lanes, !each->is_done);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is a name that it declares */
#define EMBERQ_FIFO_EACH_LOOP(each, active, extent, fifo, item, result)                            \
    for (struct emberq_fifo_each each =                                                            \
             emberq_fifo_each_begin(active, fifo, extent, item, result);                           \
         each.going; emberq_fifo_each_end(&each))                                                  \
        for (emberq_fifo_each_take(&each); each.is_in_body; each.is_in_body = each.is_done = 0)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
