/* The calls that settle or keep what was acquired. */
#include "api/error.h"
#include "api/serve.h"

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
    error = (header_takes_calls(&queue->file.header) ? serve_settle : holdings_settle)(
        &queue->reader.holdings, messages, count, verdict);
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
    return value < least ? least : lesser(value, most);
}

/* Room for `messages`, and twice the largest tray in whatever has run out. */
static int add_tray(emberq *queue, const emberq_message *messages, size_t count, bool for_slots)
{
    uint64_t slots = FIRST_TRAY_SLOTS;
    uint64_t size = FIRST_TRAY_SIZE;
    uint64_t needed = 0;
    struct region *region;

    for (const struct filler *filler = queue->fillers; filler; filler = filler->next) {
        slots = clamp((uint64_t)filler->slots << for_slots, slots, TRAY_SLOTS_MAX);
        size =
            clamp(for_slots ? size + filler->bytes : 2 * filler->tray->size, size, RING_SIZE_MAX);
    }
    for (size_t i = 0; i < count; i++)
        needed += EMBERQ_ALIGN16(messages[i].size);

    int error =
        handle_attach(queue, clamp(needed, size, RING_SIZE_MAX),
                      clamp(round_up_to_power_of_two(count), slots, TRAY_SLOTS_MAX), &region);

    if (error)
        return error;

    struct filler *filler = filler_new(&region->tray);

    if (!filler)
        return fail_out_of_memory();
    filler->next = queue->fillers;
    queue->fillers = filler;
    return 0;
}

static bool lacks_slots(const struct filler *filler)
{
    return filler->used > filler->slots / 2;
}

/*
 * Collects each tray, and moves messages into the first that has room, which then goes to the
 * front. A collection passes every message in the tray. So that this does not happen for each new
 * one, `spares_crowded` passes over a tray that it has left over half full.
 */
static int collect_and_move(emberq *queue, emberq_message *messages, size_t count,
                            bool spares_crowded)
{
    for (struct filler **link = &queue->fillers, *filler; (filler = *link); link = &filler->next) {
        filler_collect(filler);
        if (spares_crowded && filler->used > FIRST_TRAY_SLOTS &&
            (lacks_slots(filler) || filler->bytes > filler->tray->size / 2))
            continue;

        int moved = holdings_move(&queue->reader.holdings, filler, messages, count);

        if (moved) {
            *link = filler->next;
            filler->next = queue->fillers;
            queue->fillers = filler;
            return moved;
        }
    }
    return 0;
}

/* Returns how many leading messages it has moved into the handle's trays. */
static int keep_some(emberq *queue, emberq_message *messages, size_t count)
{
    struct filler *first = queue->fillers;
    int moved = first ? holdings_move(&queue->reader.holdings, first, messages, count) : 0;

    if (!moved)
        moved = collect_and_move(queue, messages, count, true);
    if (moved)
        return handle_result(queue, moved);

    int error = add_tray(queue, messages, count, first && lacks_slots(first));

    moved = collect_and_move(queue, messages, count, false);
    if (moved)
        return handle_result(queue, moved);
    return error ? error : fail_plainly(-EINVAL, "a message's size was changed before emberq_keep");
}

static int keep_all(emberq *queue, emberq_message *messages, size_t count)
{
    for (size_t done = 0; done < count;) {
        if (!holdings_has(&queue->reader.holdings, &messages[done]))
            return handle_result(queue, -EINVAL);

        /* One that is in a tray already, of whichever seat, pins no ring. */
        int moved = message_region(&messages[done]) >= EMBERQ_RINGS
                        ? 1
                        : keep_some(queue, &messages[done], count - done);

        if (moved < 0)
            return moved;
        done += moved;
    }
    return 0;
}

int emberq_keep(emberq *queue, emberq_message *messages, size_t count)
{
    int error = begin_settling(queue, messages, count);

    if (error)
        return error;

    ptrdiff_t hidden = header_hidden(&queue->file.header);

    serve_widen(messages, hidden ? count : 0, hidden);
    error = keep_all(queue, messages, count);
    serve_widen(messages, hidden ? count : 0, -hidden);
    return error;
}
