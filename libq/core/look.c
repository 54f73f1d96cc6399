#include "core/look.h"

int look_copy(struct look *look, const struct want *want)
{
    return look_step_by_step(look, want, true);
}

/* `size` is within the ring's limit. */
ALWAYS_INLINE int copy_records(struct look *look, const struct want *want, size_t size)
{
    const struct ring ring = *look->ring;
    const uint64_t span = position_span(size);
    const uint64_t start = look->end;
    const uint64_t end =
        start + span * lesser(want->count, (look->limit - start + span - 1) / span);
    uint64_t position = start;

    for (char *to = want->buffer; position != end; position += span, to += size) {
        if (!ring_is_stamped(&ring, position) ||
            (uint32_t)load_relaxed(&ring_record(&ring, position)->shape) != size)
            break;
        emberq_short_copy(to, ring_payload(&ring, position), size);
    }
    look->end = position;
    return (int)((position - start) / span);
}

static int describe(struct look *look, const struct want *want)
{
    const struct ring ring = *look->ring;
    const emberq_message form = look->form;
    const uint64_t limit = look->limit;
    const emberq_message *end = want->messages + want->count;
    emberq_message *message = want->messages;
    uint64_t position = look->end;
    struct record record;
    bool found = ring_read(&ring, position, &record) == RECORD_MESSAGE;

    while (found) {
        const uint64_t span = position_span(record.size);

        do {
            const char *payload = ring_payload(&ring, position);

            *message++ = (emberq_message){payload, record.size, form.deliveries,
                                          form.private_region, position};
            position += span;
            found = message < end && position_before(position, limit) &&
                    ring_read(&ring, position, &record) == RECORD_MESSAGE;
        } while (found && position_span(record.size) == span);
    }
    look->end = position;
    return (int)(message - want->messages);
}

int look_in_strides(struct look *look, const struct want *want)
{
    size_t size = want->exact;

    if (!position_before(look->end, look->limit))
        return 0;
    if (!look->copies)
        return want->messages && size == ANY_SIZE && want->capacity == SIZE_MAX
                   ? describe(look, want)
                   : 0;
    if (size > lesser(EMBERQ_SHORT_MESSAGE, look->ring->max_message))
        return 0;
    RETURN_IF_USUAL(size, copy_records(look, want, size));
    return copy_records(look, want, size);
}
