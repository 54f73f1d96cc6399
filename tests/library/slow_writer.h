/*
 * A log's writer whose stores reach the ring only when the test lets them, and in any order.
 * Include it first: it stands between the device code and platform.h.
 */
#pragma once

#include <stdbool.h>

#include <emberq/detail/platform.h>

static bool holds_back(volatile void *word, emberq_u64 value);

#define emberq_raw_store(word, bytes, value, ...)                                                  \
    (holds_back(word, value) ? (void)0 : emberq_raw_store(word, bytes, value, __VA_ARGS__))

#include "support/story.h"

#define MOST_STORES 48

struct store {
    emberq_u64 *word;
    emberq_u64 value;
};

/* A line that has its ticket. Its first store is that, and its last the check. */
struct draft {
    uint32_t count;
    uint32_t landed;
    struct store stores[MOST_STORES];
};

static struct draft *drafting;
static const emberq_u64 *drafting_ring;
static const emberq_u64 *drafting_end;

static bool holds_back(volatile void *word, emberq_u64 value)
{
    struct store store = {(emberq_u64 *)word, value};

    if (!drafting || store.word < drafting_ring || store.word >= drafting_end)
        return false;
    assert_true(drafting->count < MOST_STORES);
    drafting->stores[drafting->count++] = store;
    return true;
}

static inline struct emberq_log_state *state_of(emberq_gpu log)
{
    return (struct emberq_log_state *)log.state;
}

/* As a kernel's thread. The line is the number and then the text. */
static inline void draft_line(struct draft *draft, emberq_gpu log, uint32_t thread, uint64_t number,
                              const char *text)
{
    static const char words[] = "slow.c\0%lu%s\0";
    const struct emberq_log_site site = emberq_log_site_of(2, words, sizeof words, 7, 1);
    const struct emberq_log_argument arguments[] = {emberq_log_integer(number),
                                                    emberq_log_text(text)};
    int lengths[2];

    draft->count = draft->landed = 0;
    drafting = draft;
    drafting_ring = (const emberq_u64 *)(log.data + EMBERQ_LOG_TABLE_BYTES);
    drafting_end = drafting_ring + log.size * EMBERQ_LOG_CELL_WORDS;
    emberq_log_write(&log, &site, arguments, lengths, 2, EMBERQ_LOG_PLACE(0, thread));
    drafting = NULL;
}

static inline void draft_land(struct draft *draft, uint32_t stores)
{
    for (; stores && draft->landed < draft->count; stores--, draft->landed++)
        *draft->stores[draft->landed].word = draft->stores[draft->landed].value;
}

static inline void draft_finish(struct draft *draft)
{
    draft_land(draft, MOST_STORES);
}

/* Of one cell each. */
static inline void write_lines(emberq_gpu log, uint32_t thread, uint64_t first, uint64_t last)
{
    for (struct draft draft; first <= last; first++) {
        draft_line(&draft, log, thread, first, "");
        draft_finish(&draft);
    }
}
