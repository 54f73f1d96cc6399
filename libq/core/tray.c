#include "core/tray.h"

const char *tray_payload(const struct tray *tray, const struct emberq_entry *entry, size_t *size)
{
    uint64_t offset = load_relaxed(&entry->offset);

    *size = load_relaxed(&entry->size);
    if (*size > tray->max_message || offset % 16 || offset < tray->hidden || offset > tray->size ||
        *size > tray->size - offset)
        return NULL;
    *size += tray->hidden;
    return tray->arena + offset - tray->hidden;
}

bool tray_is_used(const struct tray *tray)
{
    for (uint32_t slot = 0; slot < tray->slots; slot++)
        if (load_acquire(&tray->entries[slot].owner) != EMBERQ_OWNER_NONE) /* [owner] */
            return true;
    return false;
}

/*
 * Slots are in the order of their tickets from `committed` on, but for those that have stayed for
 * more than a lap. A first round takes these, a second the rest.
 */
struct emberq_entry *tray_search(const struct tray *tray, struct search *search)
{
    if (search->step == 0)
        search->first = load_acquire(&tray->shared->committed); /* [committed] */
    for (; search->step < 2 * tray->slots; search->step++) {
        struct emberq_entry *entry = tray_entry(tray, search->first + search->step);

        if (load_acquire(&entry->owner) == EMBERQ_OWNER_NONE) /* [owner] */
            continue;

        bool has_stayed = load_relaxed(&entry->ticket) + tray->slots < search->first;

        if (has_stayed == (search->step < tray->slots))
            return entry;
    }
    search->step = UINT32_MAX;
    return NULL;
}

void tray_note_return(const struct tray *tray, uint32_t slot)
{
    uint64_t *returns = &tray->shared->returns;
    uint64_t seen = load_relaxed(returns);

    while (!compare_swap(returns, &seen, (returns_count(seen) + 1ULL) << 32 | slot)) /* [owner] */
        continue;
}
