#include "core/inspect.h"

#include <errno.h>
#include <stdlib.h>

static int inspect_tray(const struct tray *tray, inspector *inspect, void *context)
{
    struct search search = {0};
    int result = 0;

    for (const struct emberq_entry *entry; !result && (entry = tray_search(tray, &search));
         search.step++) {
        struct sighting sighting = {.entry = entry};

        sighting.position = load_acquire(&entry->ticket); /* [entry] */
        sighting.owner = load_acquire(&entry->owner);     /* [owner] */
        sighting.data = tray_payload(tray, entry, &sighting.size);
        if (sighting.data && sighting.owner && !(sighting.owner & EMBERQ_OWNER_SPENT))
            result = inspect(context, &sighting);
    }
    return result;
}

struct held {
    struct range range;
    uint64_t owner;
    uint32_t hold;
};

/* Ends early if the holder lets go and the records are overwritten. */
static int inspect_hold(struct file *file, const struct held *held, inspector *inspect,
                        void *context)
{
    struct sighting sighting = {.owner = held->owner, .hold = held->hold};
    struct record record = {.next = held->range.start};
    int result = file_ring(file, held->range.ring, &sighting.ring);

    if (!sighting.ring)
        return result;

    /* The range is from before the visit, and what has been freed since may be punched. */
    uint64_t freed = position_of(load_seq_cst(&sighting.ring->counters->freed)); /* [visit] */

    if (position_before(record.next, freed))
        record.next = freed;
    while (!result && position_before(record.next, held->range.end)) {
        sighting.position = record.next;
        if (ring_read(sighting.ring, sighting.position, &record) != RECORD_MESSAGE)
            break;
        sighting.data = ring_payload(sighting.ring, sighting.position);
        sighting.size = record.size;
        result = inspect(context, &sighting);
    }
    return result;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;

    if (a->ring != b->ring)
        return a->ring < b->ring ? -1 : 1;
    return position_before(b->start, a->start) - position_before(a->start, b->start);
}

int inspect_claimed(struct file *file, inspector *inspect, void *context)
{
    struct held held[EMBERQ_HOLDS];
    size_t count = 0;
    int result = 0;

    for (uint32_t index = EMBERQ_RINGS; !result && index < file_regions(file); index++) {
        const struct tray *tray;

        result = file_tray(file, index, &tray);
        if (tray)
            result = inspect_tray(tray, inspect, context);
    }
    for (uint32_t hold = 1; hold < file_holds(file); hold++) {
        held[count].hold = hold;
        held[count].owner = load_acquire(&file->shared->holds[hold].owner); /* [owner] */
        count += held[count].owner && hold_read(file, hold, &held[count].range);
    }
    qsort(held, count, sizeof *held, compare_ranges);
    for (size_t i = 0; !result && i < count; i++)
        result = inspect_hold(file, &held[i], inspect, context);
    return result;
}

int inspect_walk(struct walk *walk, inspector *inspect, void *context)
{
    struct sighting sighting = {.ring = walk->ring};
    uint32_t size;
    int result;

    while ((result = walk_next(walk, &sighting.position, &size)) > 0) {
        sighting.data = ring_payload(walk->ring, sighting.position);
        sighting.size = size;
        if ((result = inspect(context, &sighting)))
            break;
    }
    return result;
}

/* Whether the message is still where it was seen, and so a copy made since is whole. */
static bool sighting_stands(const struct file *file, const struct sighting *seen)
{
    struct range now;

    fence_acquire(); /* [recheck] */
    if (seen->entry)
        return load_acquire(&seen->entry->owner) == seen->owner &&   /* [owner] */
               load_acquire(&seen->entry->ticket) == seen->position; /* [entry] */
    if (!seen->hold)
        return !ring_has_passed(seen->ring, seen->position);
    return hold_read(file, seen->hold, &now) && now.ring == seen->ring->index &&
           seen->position - now.start < now.end - now.start;
}

struct peek {
    const struct file *file;
    emberq_visitor *show;
    void *context;
    char *copy;
    size_t capacity;
    int verdict;
};

static int show_copy(void *context, const struct sighting *seen)
{
    struct peek *peek = context;
    uint32_t hidden = header_hidden(&peek->file->header);

    if ((seen->owner && owner_who(seen->owner) != EMBERQ_OWNER_ORPHAN) || seen->size < hidden)
        return 0;
    if (seen->size >= peek->capacity) {
        free(peek->copy);
        peek->capacity = EMBERQ_SPAN(2 * seen->size);
        peek->copy = malloc(peek->capacity);
    }
    if (!peek->copy)
        return -ENOMEM;
    speculation_begin();
    memcpy(peek->copy, seen->data, seen->size);
    speculation_end();

    emberq_message message = {peek->copy + hidden, seen->size - hidden,
                              owner_earlier(seen->owner) + 1, 0, 0};

    if (sighting_stands(peek->file, seen))
        peek->verdict = peek->show(peek->context, &message);
    return peek->verdict != 0;
}

int inspect_waiting(struct file *file, emberq_visitor *show, void *context, int *verdict)
{
    struct peek peek = {.file = file, .show = show, .context = context};
    int result = file_fate(file);

    if (!result)
        result = inspect_claimed(file, show_copy, &peek);
    for (uint32_t index = 0; !result && index < file_rings(file); index++) {
        const struct ring *ring;

        result = file_ring(file, index, &ring);
        if (ring) {
            struct walk walk = walk_begin(ring);

            result = inspect_walk(&walk, show_copy, &peek);
        }
    }
    file_end_visit(file);
    free(peek.copy);
    *verdict = peek.verdict;
    return result < 0 ? result : 0;
}
