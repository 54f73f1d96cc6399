#include "core/stream.h"

#define STREAK_TO_STREAM 16

/*
 * Streaming marks no hold as won, so `head` must name none but the spare. And as in holder_claim(),
 * the spare must have been this seat's before `head` was read.
 */
static bool stream_start(struct stream *stream, struct consumer *consumer)
{
    uint32_t named = stream->head & EMBERQ_TAG_MASK;

    if (stream->streak < STREAK_TO_STREAM ||
        (GUARD(stream_erases_no_name) && named && named != consumer->holder.spare))
        return false;
    if (!consumer->holder.spare) {
        holder_find_spare(&consumer->holder);
        if (GUARD(stream_hold_is_older_than_head))
            return false;
    }
    stream->changes = consumer->sources.changes;
    return true;
}

enum quick_pop stream_pop_any(struct stream *stream, struct consumer *consumer, void *buffer,
                              size_t capacity, size_t *size)
{
    struct view *view = consumer->holder.view;
    size_t longest = view->host.max_message;

    if (!sources_are_plain(&consumer->sources, view->shared))
        return QUICK_DECLINED;
    if (stream_start(stream, consumer) &&
        stream_pop(stream, consumer, view, buffer, capacity, size, longest) == QUICK_POPPED)
        return QUICK_POPPED;

    const struct region ring = ring_in_registers(&view->host);
    uint64_t head = stream->head;
    const char *payload = ring_payload(&ring, position_of(head));
    struct record record;

    ring_expect(&ring, position_of(head));
    speculation_begin();

    enum record_kind kind = ring_read(&ring, position_of(head), &record);
    bool fits = kind == RECORD_MESSAGE && record.size <= capacity && record.size <= COPY_FIRST_MAX;

    if (fits)
        copy_payload(buffer, payload, record.size);
    speculation_end();
    if (!fits) {
        bool empty = kind == RECORD_MISSING && load_acquire(&view->host.counters->head) == head;

        return empty && !consumer->sources.sealed ? QUICK_EMPTY : QUICK_DECLINED;
    }
    STEP(pop_copied);
    if (!head_advance(view, &view->host, &head, record.next, 0))
        return QUICK_DECLINED;
    STEP(pop_acknowledged);
    stream->head = record.next;
    return stream_note_pop(stream, consumer, size, record.size);
}
