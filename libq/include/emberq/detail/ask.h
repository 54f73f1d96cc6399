/*
 * A wave's calls. A call port is a push port with an inbox, and no thread of the host's. In each
 * round a lane goes as far as it can:
 *
 *   borrow   It takes the next slot of the inbox, unless another lane has that.
 *   send     It pushes its request, behind an envelope that names the slot and the call's number.
 *   poll     It reads the slot's head and chunks, and gives it back once they have its number.
 *
 * So no lane keeps a slot while it waits for another of its wave. One that gives up cannot take its
 * request back, so it leaves the slot as owed, and whoever comes next uses that only once the old
 * answer is in it. That is why no reply is ever taken for a later call's.
 */
#ifndef EMBERQ_DETAIL_ASK_H
#define EMBERQ_DETAIL_ASK_H

#include <emberq/detail/bytes.h>
#include <emberq/detail/pop.h>
#include <emberq/detail/push.h>

/* A slot's word, behind the port's state: its last number, maybe with the first; or the second. */
#define EMBERQ_SLOT_OWED (1UL << 32)
#define EMBERQ_SLOT_LENT (~0UL)

/*
 * A call that has paused this often is late. Only then does it look at the port's status, which
 * costs a trip, or give up for lack of a slot.
 */
#define EMBERQ_PAUSES_TILL_LATE 16U

enum emberq_stage {
    EMBERQ_STAGE_NO_SLOT,
    EMBERQ_STAGE_UNSENT,
    EMBERQ_STAGE_OWED, /* to an earlier call */
    EMBERQ_STAGE_SENT
};

struct emberq_asking {
    enum emberq_stage stage;
    emberq_u32 slot;
    emberq_u32 number; /* of the slot's last request */

    /* A request that is a value; and in the same registers, later, such a reply. */
    struct emberq_chunk chunks[EMBERQ_SHORT_CHUNKS];
};

EMBERQ_INLINE emberq_u64 *emberq_slot_word(const emberq_gpu *queue, emberq_u32 slot)
{
    return (emberq_u64 *)(queue->state + EMBERQ_GPU_STATE_SIZE) + slot;
}

EMBERQ_INLINE void emberq_ask_try_slot(const emberq_gpu *queue, struct emberq_asking *asking,
                                       emberq_u32 slot)
{
    asking->slot = slot & (emberq_box_of(queue->arena, 0).slots - 1);

    emberq_u64 word =
        emberq_atomic_exchange(emberq_slot_word(queue, asking->slot), EMBERQ_SLOT_LENT,
                               EMBERQ_ACQUIRE, EMBERQ_SCOPE_DEVICE); /* [lent] */

    asking->number = (emberq_u32)word;
    if (word != EMBERQ_SLOT_LENT)
        asking->stage = word & EMBERQ_SLOT_OWED ? EMBERQ_STAGE_OWED : EMBERQ_STAGE_UNSENT;
}

/*
 * A wave that calls in a loop would have its slots again before one that has backed off looks. So
 * while late waves go without, the others wait until they are late too.
 */
EMBERQ_INLINE void emberq_ask_borrow(const struct emberq_group *group, const emberq_gpu *queue,
                                     struct emberq_asking *asking, emberq_lanes seeking,
                                     int is_late)
{
    struct emberq_port_state *state = emberq_state_held(queue);
    int seeks = (seeking >> group->lane & 1) != 0;
    emberq_u32 news = 0; /* the first slot to try << 1, and whether the port is crowded */

    if (emberq_group_led_by_me(group)) {
        news = (emberq_u32)emberq_state_read(&state->crowded);
        news |= (emberq_u32)emberq_state_add(&state->next_slot, emberq_raw_count(seeking)) << 1;
    }
    news = emberq_raw_shuffle32(group->members, news, emberq_raw_highest(group->members));
    if (seeks && (is_late || !(news & 1)))
        emberq_ask_try_slot(queue, asking,
                            (news >> 1) +
                                emberq_raw_count(emberq_lanes_below(seeking, group->lane)));

    int lacks = emberq_group_vote(group, seeks && asking->stage != EMBERQ_STAGE_UNSENT) != 0;

    if (is_late && lacks != (int)(news & 1) && emberq_group_led_by_me(group))
        emberq_state_write(&state->crowded, (emberq_u64)lacks);
}

/* `order` releases if the lane has read the slot's room. */
EMBERQ_INLINE void emberq_ask_give_back(const emberq_gpu *queue, struct emberq_asking *asking,
                                        int order)
{
    emberq_atomic_store(emberq_slot_word(queue, asking->slot),
                        asking->number |
                            (asking->stage >= EMBERQ_STAGE_OWED ? EMBERQ_SLOT_OWED : 0),
                        order, EMBERQ_SCOPE_DEVICE);
    asking->stage = EMBERQ_STAGE_NO_SLOT;
}

/* A round of the push. */
EMBERQ_INLINE int emberq_ask_send(struct emberq_group group, const emberq_gpu *queue,
                                  const struct emberq_asking *asking,
                                  const struct emberq_bytes *request, emberq_lanes unsent,
                                  int looks, emberq_u32 *awaited)
{
    struct emberq_outgoing message =
        request->alignment ? emberq_outgoing_of(EMBERQ_FROM_VALUE, asking->chunks, request->size)
                           : emberq_outgoing_of(EMBERQ_FROM_BODY, request->data, request->size);

    message.hidden = EMBERQ_ENVELOPE_BYTES;
    message.slot = asking->slot;
    message.number = asking->number + 1;
    return emberq_push_round(group, queue, &message, unsent, looks, awaited);
}

/* The trip. Of the chunks, it reads only those that a value can need. */
EMBERQ_INLINE void emberq_ask_poll(const struct emberq_box *inbox, emberq_u32 slot,
                                   const struct emberq_bytes *reply, struct emberq_cell *answer)
{
    emberq_u32 chunks = reply->alignment ? emberq_cell_chunks(reply->size) : EMBERQ_CELL_CHUNKS;

    emberq_raw_poll_chunk(&answer->head, emberq_box_part(inbox, EMBERQ_PLANE_HEADS, slot));
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
        if (i < chunks)
            emberq_raw_poll_chunk(&answer->chunks[i],
                                  emberq_box_part(inbox, EMBERQ_PLANE_CHUNKS + i, slot));
    emberq_raw_arrive();
    EMBERQ_PIN_CHUNK(answer->head);
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
        if (i < chunks)
            EMBERQ_PIN_CHUNK(answer->chunks[i]);
}

/* A value stays in `kept` until the call ends, with zeros behind the reply. */
EMBERQ_INLINE void emberq_ask_copy_short(const struct emberq_bytes *reply,
                                         struct emberq_chunk *kept,
                                         const struct emberq_cell *answer, emberq_u32 size)
{
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++) {
        if (reply->alignment && i * 16 < reply->size) {
            kept[i].low = i * 16 < size ? answer->chunks[i].low : 0;
            kept[i].high = i * 16 < size ? answer->chunks[i].high : 0;
        } else if (!reply->alignment && i * 16 < size) {
            emberq_chunk_write(reply->data + i * 16, size - i * 16, answer->chunks[i]);
        }
    }
}

/*
 * For a lane whose slot has a request out. It gives 0, a negative errno or EMBERQ_ROUND_*. After 0,
 * a reply of over EMBERQ_CELL_BYTES is still in the slot's room.
 */
EMBERQ_INLINE int emberq_ask_receive(const struct emberq_box *inbox, struct emberq_asking *asking,
                                     const struct emberq_bytes *reply, emberq_u32 *size)
{
    struct emberq_cell answer = {{0, 0}, {{0, 0}}};
    int is_mine = asking->stage == EMBERQ_STAGE_SENT;

    emberq_ask_poll(inbox, asking->slot, reply, &answer);
    *size = (emberq_u32)answer.head.high;

    int fits = *size <= reply->size && *size <= inbox->room;
    int is_short = is_mine && fits && *size <= EMBERQ_CELL_BYTES;

    if (answer.head.high >> 32 != asking->number ||
        (is_short && answer.head.low != emberq_answer_check(&answer)))
        return EMBERQ_ROUND_BLOCKED;
    asking->stage = EMBERQ_STAGE_UNSENT;
    if (is_short)
        emberq_ask_copy_short(reply, asking->chunks, &answer, *size);
    if (!is_mine)
        return EMBERQ_ROUND_AGAIN;
    return fits ? 0 : *size == EMBERQ_NO_REPLY ? -ECONNABORTED : -EMSGSIZE;
}

/* Copies the long replies that have just come, and gives their slots back. */
EMBERQ_INLINE void emberq_ask_fetch(const struct emberq_group *group, const emberq_gpu *queue,
                                    struct emberq_asking *asking, const struct emberq_bytes *reply,
                                    emberq_u32 size)
{
    struct emberq_box inbox = emberq_box_of(queue->arena, 0);

    if (size)
        emberq_raw_acquire(
            &emberq_box_part(&inbox, EMBERQ_PLANE_HEADS, asking->slot)->high); /* [answer] */
    emberq_read_among(group->members, reply->data, emberq_box_room(&inbox, asking->slot), size);
    if (size)
        emberq_ask_give_back(queue, asking, EMBERQ_RELEASE); /* [lent] */
}

/* EMBERQ_ROUND_AGAIN, or why a request of `size` bytes can never go. */
EMBERQ_INLINE int emberq_ask_check(const emberq_gpu *queue, emberq_u32 size)
{
    int result = emberq_port_check(queue, EMBERQ_CALL);

    return result > 0 && emberq_push_misfits(queue, size, queue->max_message & EMBERQ_ADDRESS_SLOT)
               ? -EMSGSIZE
               : result;
}

/* The borrowing and the sending of one round. Members whose `result` is final only help. */
EMBERQ_INLINE int emberq_ask_begin(struct emberq_group group, const emberq_gpu *queue,
                                   struct emberq_asking *asking, const struct emberq_bytes *request,
                                   int result, int is_late, emberq_u32 *awaited)
{
    int looks = is_late || emberq_group_vote(&group, asking->stage == EMBERQ_STAGE_UNSENT);
    emberq_lanes seeking =
        emberq_group_vote(&group, result > 0 && asking->stage == EMBERQ_STAGE_NO_SLOT);

    if (seeking)
        emberq_ask_borrow(&group, queue, asking, seeking, is_late);

    emberq_lanes unsent = emberq_group_vote(&group, asking->stage == EMBERQ_STAGE_UNSENT);
    int outcome = EMBERQ_ROUND_BLOCKED;

    if (unsent || looks)
        outcome = emberq_ask_send(group, queue, asking, request, unsent, looks, awaited);
    emberq_raw_sync(group.members); /* a poll before the leader has published is a trip in vain */
    if (asking->stage != EMBERQ_STAGE_UNSENT)
        return result > 0 ? EMBERQ_ROUND_BLOCKED : result;
    if (outcome)
        return outcome;
    asking->stage = EMBERQ_STAGE_SENT;
    asking->number++;
    return EMBERQ_ROUND_BLOCKED;
}

/* The polling of one round. */
EMBERQ_INLINE int emberq_ask_end(struct emberq_group group, const emberq_gpu *queue,
                                 struct emberq_asking *asking, const struct emberq_bytes *reply,
                                 emberq_u32 *reply_size, int result, int is_late)
{
    struct emberq_box inbox = emberq_box_of(queue->arena, 0);
    emberq_u32 left = 0;

    if (asking->stage >= EMBERQ_STAGE_OWED) {
        emberq_u32 size;

        result = emberq_ask_receive(&inbox, asking, reply, &size);
        if (reply_size && (result == 0 || result == -EMSGSIZE))
            *reply_size = size;
        left = result == 0 && size > EMBERQ_CELL_BYTES ? size : 0;
    }
    if (!reply->alignment && emberq_group_vote(&group, left != 0))
        emberq_ask_fetch(&group, queue, asking, reply, left);
    if (!is_late && result > 0 &&
        (asking->stage == EMBERQ_STAGE_NO_SLOT || asking->stage == EMBERQ_STAGE_OWED))
        return EMBERQ_ROUND_AGAIN;
    if (is_late && result == EMBERQ_ROUND_BLOCKED)
        result =
            emberq_status_verdict((emberq_u32)emberq_state_read(&emberq_state_of(queue)->status));
    return result;
}

/* Every group gets a round before anyone pauses, so a slow server holds up no other queue's. */
EMBERQ_INLINE int emberq_call_among(emberq_lanes lanes, emberq_gpu queue,
                                    struct emberq_bytes request, struct emberq_bytes reply,
                                    emberq_u32 *reply_size, emberq_i64 timeout_ns)
{
    lanes = emberq_raw_alike(lanes, emberq_bytes_form(&request) << 8 | emberq_bytes_form(&reply));

    struct emberq_asking asking = {EMBERQ_STAGE_NO_SLOT, 0, 0, {{0, 0}}};
    struct emberq_wait wait = emberq_wait_begin(timeout_ns);
    int result = emberq_ask_check(&queue, request.size);
    emberq_lanes peers =
        emberq_raw_match(lanes, emberq_port_check(&queue, EMBERQ_CALL) > 0 ? queue.state : 0);
    emberq_lanes going = emberq_raw_ballot(lanes, result > 0);
    emberq_u32 awaited = 0;

    if (request.alignment)
        emberq_value_take(asking.chunks, request.data, request.size, request.alignment);
    if (reply_size && result == -EMSGSIZE)
        *reply_size = 0;
    EMBERQ_NO_UNROLL
    while (going) {
        if (peers & going) {
            struct emberq_group group = emberq_group_of(peers);
            int is_late = wait.pauses >= EMBERQ_PAUSES_TILL_LATE;

            result = emberq_ask_begin(group, &queue, &asking, &request, result, is_late, &awaited);
            result = emberq_ask_end(group, &queue, &asking, &reply, reply_size, result, is_late);
            result = emberq_round_expire(result, &wait);
            if (asking.stage == EMBERQ_STAGE_OWED ||
                (result <= 0 && asking.stage != EMBERQ_STAGE_NO_SLOT))
                emberq_ask_give_back(&queue, &asking, EMBERQ_RELAXED);
        }
        going = emberq_raw_ballot(lanes, result > 0);
        if (going)
            emberq_wait_pause(&wait, emberq_port_longest_pause(queue.arena));
    }
    if (reply_size && result && result != -EMSGSIZE)
        *reply_size = 0;
    if (reply.alignment && result == 0)
        emberq_value_copy(reply.data, asking.chunks, reply.size, reply.alignment);
    return result;
}

#endif
