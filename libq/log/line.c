#include "log/line.h"

#include <string.h>

#define ADD_WORDS(text, words) log_text_add(text, words, sizeof(words) - 1)

/* NULL if its entry is not whole, as yet. */
static const struct site *find_site(struct line_maker *maker, const struct side_place *side,
                                    uint32_t slot)
{
    struct site *site = &maker->sites[(slot + side->salt) % KNOWN_SITES];
    struct emberq_log_entry entry;

    if (site->file && site->salt == side->salt && site->slot == slot)
        return site;
    if (!side_entry(side, slot, &entry))
        return NULL;
    *site = (struct site){side->salt, slot, (uint32_t)entry.about, .epoch = entry.epoch};
    memcpy(site->text, entry.text, entry.about >> 32);

    const char *slash = strrchr(site->text, '/');

    site->file = slash ? slash + 1 : site->text;
    site->format = strchr(site->text, '\0') + 1;
    site->condition = strchr(site->format, '\0') + 1;
    return site;
}

/* Returns how many there are, up to the first that the record is too short for. */
static size_t read_values(const struct log_record *record, struct log_value *values)
{
    uint32_t kinds = record->words[EMBERQ_LOG_WORD_ABOUT] >> 32;
    const uint64_t *arguments = &record->words[EMBERQ_LOG_WORD_ARGUMENTS];
    size_t words = record_words(record) - EMBERQ_LOG_WORD_ARGUMENTS;
    size_t count = 0;

    for (; kinds & 3 && count < words; kinds >>= 2, count++)
        values[count] = (struct log_value){kinds & 3, arguments[count], NULL};
    for (size_t i = 0, used = count; i < count; i++) {
        if (values[i].kind != EMBERQ_LOG_TEXT)
            continue;
        if (values[i].bits > (words - used) * 8)
            return i;
        values[i].text = (const char *)&arguments[used];
        used += (values[i].bits + 7) / 8;
    }
    return count;
}

static void put_raw(struct log_text *text, const struct log_value *values, size_t count)
{
    ADD_WORDS(text, "(format unknown)");
    for (size_t i = 0; i < count; i++)
        log_text_format(text, " %ld", &values[i], 1);
}

static void put_message(struct log_text *text, const struct site *site,
                        const struct log_value *values, size_t count)
{
    if (*site->condition) {
        ADD_WORDS(text, "check failed: ");
        log_text_add(text, site->condition, strlen(site->condition));
        if (*site->format)
            ADD_WORDS(text, ": ");
    }
    log_text_format(text, site->format, values, count);

    /* A record is a line already, and printf's users end theirs out of habit. */
    if (text->size && text->size <= LOG_TEXT_MAX && text->data[text->size - 1] == '\n')
        text->size--;
}

bool line_make(struct line_maker *maker, const struct side_place *side,
               const struct log_record *record, emberq_log_record *line)
{
    const struct site *site = find_site(maker, side, record->words[EMBERQ_LOG_WORD_ABOUT] & 0xffff);
    struct log_value values[EMBERQ_LOG_MOST_ARGUMENTS];
    size_t count = read_values(record, values);
    struct log_text *text = &maker->text;

    text->size = 0;
    if (site) {
        int64_t time = (int64_t)(record->words[EMBERQ_LOG_WORD_CLOCK] - site->epoch);

        line->time_ns = time > 0 ? (uint64_t)time : 0;
        line->file = site->file;
        line->line = site->line;
        put_message(text, site, values, count);
    } else {
        put_raw(text, values, count);
    }
    log_text_end(text);
    line->block = (int64_t)record_block(record);
    line->thread = record_thread(record);
    line->text = text->data;
    line->text_size = text->size;
    return site;
}
