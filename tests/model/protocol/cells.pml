/*
 * libq/core/cells.h and libq/include/emberq/detail/cell.h. A cell has three words, and its check is
 * exact: it is made of the ticket and the other two. With TEARS, each word is a step of its own.
 */
typedef Cell { short check; byte about, data };

#if CELLS
#define CHECK(ticket, about, data) (256 * (ticket) + (about) + (data)) /* `about` is EARLIER or 0 */

Cell cells[SLOTS];
#if STALE
Cell stale[SLOTS]; /* what each word was before, which a lane that has no fence may still get */
#define cell_age(slot, field) stale[slot].field = cells[slot].field
#define cell_load(slot, field) \
    if :: got[index].field = cells[slot].field :: got[index].field = stale[slot].field fi
#else
#define cell_age(slot, field) skip
#define cell_load(slot, field) got[index].field = cells[slot].field
#endif

#if TEARS
#define cell_store(slot, field, value) store(); cell_age(slot, field); cells[slot].field = value
#else
#define cell_store(slot, field, value) cells[slot].field = value
#endif

inline cell_write(ticket, payload)
{
    cell_store(ticket % SLOTS, about, earlier);
    cell_store(ticket % SLOTS, data, payload);
    cell_store(ticket % SLOTS, check, CHECK(ticket, earlier, payload))
}

inline cells_recall(slot)
{
    store(); cells[slot].check = ~cells[slot].check
}
#endif
