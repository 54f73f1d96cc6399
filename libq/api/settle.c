/* The calls that settle or keep what was acquired. */
#include "api/error.h"
#include "api/handle.h"

#define FIRST_TRAY_SIZE (64 << 10)
#define FIRST_TRAY_SLOTS 64

static int begin_settling(emberq *queue, const emberq_message *messages, size_t count)
{
    if (!messages && count)
        return fail_plainly(-EINVAL, "the messages are NULL");
    return handle_check(queue);
}

int emberq_settle(emberq *queue, const emberq_message *messages, size_t count, int verdict)
{
    int error = begin_settling(queue, messages, count);

    if (error)
        return error;
    if (verdict != EMBERQ_ACK && verdict != EMBERQ_NACK && verdict != EMBERQ_UNREAD)
        return fail(-EINVAL, "verdict %d is not EMBERQ_ACK, EMBERQ_NACK or EMBERQ_UNREAD", verdict);
    error = holdings_settle(&queue->reader.holdings, messages, count, verdict);
    return error ? handle_result(queue, error) : 0;
}

int emberq_ack(emberq *queue, const emberq_message *message)
{
    return emberq_settle(queue, message, 1, EMBERQ_ACK);
}

int emberq_nack(emberq *queue, const emberq_message *message)
{
    return emberq_settle(queue, message, 1, EMBERQ_NACK);
}

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Room for `messages`, and twice the last tray in whatever that one ran out of. */
static int add_tray(emberq *queue, const emberq_message *messages, size_t count)
{
    const struct filler *last = queue->fillers;
    uint64_t slots = last ? last->slots << (last->used == last->slots) : FIRST_TRAY_SLOTS;
    uint64_t size = last ? last->tray->size * 2 : FIRST_TRAY_SIZE;
    uint64_t needed = 0;
    struct region *region;

    for (size_t i = 0; i < count; i++)
        needed += EMBERQ_ALIGN16(messages[i].size);
    slots = clamp(round_up_to_power_of_two(count), slots, TRAY_SLOTS_MAX);

    int error = handle_attach(queue, clamp(needed, size, RING_SIZE_MAX), slots, &region);

    if (error)
        return error;

    struct filler *filler = filler_new(&region->tray);

    if (!filler)
        return fail_out_of_memory();
    filler->older = queue->fillers;
    queue->fillers = filler;
    return 0;
}

/* Returns how many leading messages found room in the handle's trays. */
static int keep_some(emberq *queue, emberq_message *messages, size_t count)
{
    int moved = 0;

    for (struct filler *filler = queue->fillers; filler && !moved; filler = filler->older) {
        moved = holdings_move(&queue->reader.holdings, filler, messages, count);
        if (!moved) {
            filler_collect(filler);
            moved = holdings_move(&queue->reader.holdings, filler, messages, count);
        }
    }
    return handle_result(queue, moved);
}

int emberq_keep(emberq *queue, emberq_message *messages, size_t count)
{
    int error = begin_settling(queue, messages, count);
    bool has_new_tray = false;

    for (size_t done = 0; !error && done < count;) {
        if (!holdings_has(&queue->reader.holdings, &messages[done]))
            return handle_result(queue, -EINVAL);

        /* One that is in a tray already, of whichever seat, pins no ring. */
        int moved = message_region(&messages[done]) >= EMBERQ_RINGS
                        ? 1
                        : keep_some(queue, &messages[done], count - done);

        if (moved < 0)
            return moved;
        if (!moved && has_new_tray)
            return fail_plainly(-EINVAL, "a message's size was changed before emberq_keep");
        if (!moved)
            error = add_tray(queue, &messages[done], count - done);
        has_new_tray = !moved;
        done += moved;
    }
    return error;
}
