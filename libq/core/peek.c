#include "core/peek.h"

#include <errno.h>
#include <stdlib.h>

#include "core/sources.h"

struct peek {
    struct view *view;
    emberq_visitor *visit;
    void *context;
    char *copy;
    size_t capacity;
    size_t size;
    int verdict;
    int error;
};

struct orphaned_hold {
    struct range range;
    uint64_t owner;
    uint32_t index;
};

static bool peek_goes_on(const struct peek *peek)
{
    return !peek->verdict && !peek->error;
}

static bool peek_copy(struct peek *peek, const char *data, size_t size)
{
    if (size >= peek->capacity) {
        free(peek->copy);
        peek->capacity = EMBERQ_SPAN(2 * size);
        peek->copy = malloc(peek->capacity);
    }
    if (!peek->copy) {
        peek->error = -ENOMEM;
        return false;
    }
    speculation_begin();
    memcpy(peek->copy, data, size);
    speculation_end();
    fence_acquire(); /* [recheck] */
    peek->size = size;
    return true;
}

static void peek_show(struct peek *peek, uint32_t earlier)
{
    emberq_message message = {peek->copy, peek->size, earlier + 1, EMBERQ_REGIONS, 0};

    peek->verdict = peek->visit(peek->context, &message);
}

static void peek_entry(struct peek *peek, const struct region *tray, uint64_t slot)
{
    const struct emberq_entry *entry = tray_entry(tray, slot);
    uint64_t ticket = load_acquire(&entry->ticket);
    uint64_t owner = load_acquire(&entry->owner);
    size_t size;
    const char *data = entry_payload(tray, entry, &size);

    if (owner_who(owner) == EMBERQ_OWNER_ORPHAN && data && peek_copy(peek, data, size) &&
        load_acquire(&entry->owner) == owner && load_acquire(&entry->ticket) == ticket)
        peek_show(peek, owner_earlier(owner));
}

static void peek_trays(struct peek *peek)
{
    struct tray_cursor cursor = {0};
    struct orphan orphan;

    for (; peek_goes_on(peek); cursor.step++) {
        int found = tray_cursor_find(&cursor, peek->view, &orphan);

        if (found <= 0) {
            peek->error = found;
            return;
        }
        peek_entry(peek, orphan.tray, orphan.index);
    }
}

static bool hold_still_has(const struct view *view, const struct orphaned_hold *hold,
                           uint64_t position)
{
    struct range now;

    return hold_read(view, hold->index, &now) && now.ring == hold->range.ring &&
           now.end == hold->range.end && !position_before(position, now.start);
}

static void peek_hold(struct peek *peek, const struct orphaned_hold *hold)
{
    struct region *ring;
    struct record record;

    peek->error = view_region(peek->view, hold->range.ring, &ring, NULL);
    for (uint64_t position = hold->range.start;
         ring && peek_goes_on(peek) && position_before(position, hold->range.end);
         position = record.next) {
        if (ring_read(ring, position, &record) != RECORD_MESSAGE ||
            !peek_copy(peek, ring_payload(ring, position), record.size))
            return;
        if (hold_still_has(peek->view, hold, position))
            peek_show(peek, owner_earlier(hold->owner));
    }
}

static int compare_holds(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;

    if (a->ring != b->ring)
        return a->ring < b->ring ? -1 : 1;
    return position_before(b->start, a->start) - position_before(a->start, b->start);
}

static void peek_holds(struct peek *peek)
{
    struct orphaned_hold *holds = malloc(EMBERQ_HOLDS * sizeof *holds);
    size_t count = 0;

    if (!holds) {
        peek->error = -ENOMEM;
        return;
    }
    for (uint32_t index = 1; index < view_holds(peek->view); index++) {
        struct orphaned_hold *hold = &holds[count];

        hold->index = index;
        hold->owner = load_acquire(&peek->view->shared->holds[index].owner);
        count += owner_who(hold->owner) == EMBERQ_OWNER_ORPHAN &&
                 hold_read(peek->view, index, &hold->range);
    }
    qsort(holds, count, sizeof *holds, compare_holds);
    for (size_t i = 0; i < count && peek_goes_on(peek); i++)
        peek_hold(peek, &holds[i]);
    free(holds);
}

static void peek_ring(struct peek *peek, uint32_t index)
{
    struct region *ring;
    uint64_t state;

    peek->error = view_region(peek->view, index, &ring, &state);
    if (!ring)
        return;
    for (struct walk walk = walk_begin(ring, state); peek_goes_on(peek);) {
        uint64_t position;
        uint32_t size;
        int found = walk_next(&walk, &position, &size);

        if (found <= 0) {
            peek->error = found;
            return;
        }
        if (peek_copy(peek, ring_payload(ring, position), size) && !ring_has_passed(ring, position))
            peek_show(peek, 0);
    }
}

int peek_all(struct view *view, emberq_visitor *visit, void *context, int *verdict)
{
    struct peek peek = {.view = view, .visit = visit, .context = context, .error = view_fate(view)};

    peek_trays(&peek);
    if (peek_goes_on(&peek))
        peek_holds(&peek);
    for (uint32_t index = 0; index < view_rings(view) && peek_goes_on(&peek); index++)
        peek_ring(&peek, index);
    free(peek.copy);
    *verdict = peek.verdict;
    return peek.error;
}
