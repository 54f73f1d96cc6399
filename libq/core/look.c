#include "core/look.h"

int look_copy(struct look *look, const struct want *want)
{
    size_t exact = want->exact;

    if (exact > EMBERQ_SHORT_MESSAGE || !look->strides)
        return look_fill_by(look, want, BY_COPYING, exact);
    RETURN_IF_USUAL(exact, look_fill_by(look, want, BY_STRIDING, exact));
    return look_fill_by(look, want, BY_STRIDING, exact);
}

int look_describe_many(struct look *look, const struct want *want)
{
    const struct ring ring = *look->ring;
    const emberq_message form = look->form;
    const uint64_t limit = look->limit;
    const emberq_message *end = want->messages + want->count;
    emberq_message *message = want->messages;
    uint64_t position = look->end;
    struct record record;
    bool found =
        position_before(position, limit) && ring_read(&ring, position, &record) == RECORD_MESSAGE;

    /* In the inner loop the span is a bet, so no load has to wait for the header before it. */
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
