/*
 * A log's file as a reader sees it. Each input is a program: add a run, a site or a line, damage
 * this word, read on. Sites and lines get right checks, whatever they say. No reader may crash or
 * go on for ever, and nothing that a terminal obeys may come out.
 */
#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include <cjson/cJSON.h>

#include "fuzz/fuzz.h"
#include "fuzz/program.h"
#include "log/reader.h"
#include "log/render.h"
#include "log/text.h"
#include "log/view.h"

#define RUNS 2U
#define SIZES 5U
#define RUN_ROOM run_length(RING_SIZE_MIN << (SIZES - 1))
#define TABLE(member) offsetof(struct emberq_shared, member)

/* What a step writes to. */
struct target {
    struct run_entry *entry;
    uint64_t entry_offset;
    uint64_t *ticket;
    struct side_place side;
};

static struct {
    struct run_entry entry;
    uint64_t tickets[SIDES];
} runs[RUNS];

static int file;
static emberq_log_reader *follower;
static size_t steps_taken;

int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

/* Time flies, so that no reader waits for a hole. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    static time_t seconds;

    (void)clock;
    *now = (struct timespec){.tv_sec = ++seconds};
    return 0;
}

/* Writing */

static void put(uint64_t offset, const void *data, size_t size)
{
    REQUIRE(pwrite(file, data, size, (off_t)offset) == (ssize_t)size);
}

/* Small, of any size, or the top of a double. */
static uint64_t next_word(void)
{
    uint64_t way = next_byte();
    uint64_t value = (uint64_t)(int8_t)next_byte();

    return way < 56 ? value << way : way << 56 ^ (value & 0xff) * 0x01010101010101;
}

static void next_bytes(void *to, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] = next_byte();
}

static void do_run(struct target target)
{
    struct run_entry *entry = target.entry;
    uint8_t phase = next_byte();

    entry->state = phase % 4;
    entry->salt += phase / 4 % 2;
    entry->serial = phase / 8;
    entry->size = RING_SIZE_MIN << next_byte() % SIZES;
    memset(entry->command, 'c', sizeof entry->command);
    next_bytes(entry->command, 8);
    put(target.entry_offset, entry, sizeof *entry);
}

/* Its text may claim to go on past what the input gives, or past its room. */
static void do_site(struct target target)
{
    uint32_t slot = next_byte();
    uint64_t size = next_byte();
    struct emberq_log_entry entry = {.epoch = slot};

    memset(entry.text, '%', sizeof entry.text);
    next_bytes(entry.text, size);
    size += next_byte();
    entry.about = size << 32 | slot;
    entry.check =
        emberq_cell_mix(emberq_cell_mix(target.side.salt ^ slot, entry.epoch), entry.about);
    for (size_t at = 0; at < size && at < sizeof entry.text; at += 8)
        entry.check = emberq_cell_mix(entry.check, entry.text[at / 8]);
    put(target.side.offset + slot * sizeof entry, &entry, sizeof entry);
}

static void put_word(const struct side_place *side, uint32_t cell, uint32_t word, uint64_t value)
{
    uint64_t index = emberq_log_cell_word(cell, side->cells) + word * EMBERQ_LOG_TILE_CELLS;

    put(side->offset + EMBERQ_LOG_TABLE_BYTES + index * sizeof value, &value, sizeof value);
}

static void put_record(const struct side_place *side, const uint64_t *words, uint32_t count)
{
    uint32_t cell = words[EMBERQ_LOG_WORD_TICKET] >> EMBERQ_LOG_LINE_BITS;
    uint64_t check = emberq_cell_mix(side->salt, words[EMBERQ_LOG_WORD_TICKET]);

    put_word(side, cell, EMBERQ_LOG_WORD_TICKET, words[EMBERQ_LOG_WORD_TICKET]);
    for (uint32_t i = EMBERQ_LOG_WORD_CLOCK; i < count || i < EMBERQ_LOG_WORD_ARGUMENTS; i++) {
        put_word(side, cell + (i - 1) / 7, (i - 1) % 7 + 1, words[i]);
        check = i < count ? emberq_cell_mix(check, words[i]) : check;
    }
    put_word(side, cell, EMBERQ_LOG_WORD_CHECK, check);
}

/* It leaves a hole, goes back into one, or jumps. */
static uint64_t next_ticket(uint64_t ticket)
{
    uint8_t way = next_byte();

    if (way >= 0xc0)
        return ticket + next_word();
    return ticket + EMBERQ_LOG_TICKET(1, 1) * (way < 0x80 ? way : 0x7eULL - way) + 1;
}

/* Returns the record's words so far. */
static uint32_t next_arguments(uint64_t *words)
{
    uint32_t count = next_byte() % (EMBERQ_LOG_MOST_ARGUMENTS + 1);
    uint32_t end = EMBERQ_LOG_WORD_ARGUMENTS + count;

    for (uint32_t i = 0; i < count; i++) {
        uint8_t kind = next_byte();
        uint64_t *argument = &words[EMBERQ_LOG_WORD_ARGUMENTS + i];

        words[EMBERQ_LOG_WORD_ABOUT] |= (uint64_t)(kind % 4) << (32 + 2 * i);
        if (kind % 8 == EMBERQ_LOG_TEXT) {
            *argument = next_byte();
            next_bytes(&words[end], *argument);
            end += (*argument + 7) / 8;
        } else {
            *argument = next_word();
        }
    }
    return end;
}

/* Its last byte makes it longer or shorter than its arguments need. */
static void do_line(struct target target)
{
    uint64_t words[LOG_RECORD_WORDS + 1024] = {0};
    uint8_t slot = next_byte();

    words[EMBERQ_LOG_WORD_TICKET] = next_ticket(*target.ticket);
    words[EMBERQ_LOG_WORD_CLOCK] = words[EMBERQ_LOG_WORD_PLACE] =
        next_byte() * 0x0100000001000001ULL;

    uint32_t count = next_arguments(words);
    uint32_t way = next_byte();

    count = way >= 128 ? count * (way - 128) / 128 : count + way * way / 25;
    words[EMBERQ_LOG_WORD_ABOUT] |= count << 16 | (slot < 0xf0 ? slot : slot << 8);
    put_record(&target.side, words, count);
    *target.ticket = words[EMBERQ_LOG_WORD_TICKET] + EMBERQ_LOG_TICKET(EMBERQ_LOG_CELLS(count), 0);
}

static void do_damage(struct target target)
{
    uint8_t way = next_byte();
    uint8_t place = next_byte();
    uint64_t value = next_word();

    if (way % 16 < EMBERQ_LOG_CELL_WORDS)
        put_word(&target.side, place, way % 16, value);
    else
        put(target.side.offset + place * sizeof value, &value, sizeof value);
}

static void do_tables(struct target target)
{
    const uint64_t entry = target.entry_offset;
    const uint64_t places[] = {
        TABLE(dropped_lines), TABLE(runs), TABLE(fate), TABLE(regions_used), entry, entry + 8,
        entry + 16,           entry + 24,  entry + 32,  entry + 40};
    uint64_t offset = PICK(places, next_byte());
    uint64_t value = next_word();

    put(offset, &value, sizeof value);
}

static void do_cut(struct target target)
{
    REQUIRE(ftruncate(file, (off_t)(target.side.offset + next_byte() * 4000UL)) == 0);
}

/* Reading */

/* It shares no code with what it checks. */
static void check_printed(const struct buffer *out)
{
    static const uint32_t least[] = {' ', 0xa0, 0x800, 0x10000};
    const uint8_t *end = (const uint8_t *)out->data + out->size - 1;

    REQUIRE(!out->failed && out->size <= out->capacity && *end == '\n');
    for (const uint8_t *at = (const uint8_t *)out->data; at < end;) {
        unsigned more = *at < 0x80 ? 0 : *at < 0xe0 ? 1 : *at < 0xf0 ? 2 : 3;
        uint32_t code = more ? *at & 0x3fU >> more : *at;

        REQUIRE(*at < 0x7f || (*at >= 0xc0 && *at < 0xf8));
        at++;
        for (unsigned left = more; left; left--, at++) {
            REQUIRE(*at >> 6 == 2);
            code = code << 6 | (*at & 0x3f);
        }
        REQUIRE(code >= least[more] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11);
    }
}

static void check_record(const emberq_log_record *record)
{
    struct buffer plain = {0};
    struct buffer json = {0};

    REQUIRE(record->event <= EMBERQ_LOG_DIED);
    REQUIRE(record->text_size <= LOG_TEXT_MAX && !record->text[record->text_size]);
    (record->event == EMBERQ_LOG_LINE ? render_line : render_note)(&plain, record);
    render_json(&json, record);
    check_printed(&plain);
    check_printed(&json);

    cJSON *object = cJSON_ParseWithLength(json.data, json.size);

    REQUIRE(cJSON_IsObject(object));
    cJSON_Delete(object);
    buffer_free(&plain);
    buffer_free(&json);
}

/* False at the end of a round. */
static bool read_one(emberq_log_reader *reader)
{
    const emberq_log_record *record;
    int result = log_reader_next(reader, &record);

    REQUIRE(!result || result == -EAGAIN || result == -EPIPE || result == -EIDRM ||
            result == -EBADMSG);
    if (!result)
        check_record(record);
    return !result;
}

static void read_round(emberq_log_reader *reader)
{
    for (size_t count = 0; read_one(reader); count++)
        REQUIRE(count < 8 * steps_taken);
}

static void do_round(struct target target)
{
    (void)target;
    read_round(follower);
}

static void do_part_of_round(struct target target)
{
    (void)target;
    for (int left = 1 + next_byte() % 4; left && read_one(follower); left--)
        continue;
}

static struct target aim(uint32_t run, enum side side)
{
    struct run_entry *entry = &runs[run].entry;

    return (struct target){entry,
                           TABLE(regions[EMBERQ_RINGS + run]),
                           &runs[run].tickets[side],
                           {file, entry->offset + side * side_length(entry->size),
                            side_salt(entry->salt, side), entry->size / LOG_CELL_BYTES}};
}

/* A memfd has no links, which a follower takes for a deleted log. */
static void make_file(const char *path)
{
    uint32_t used = EMBERQ_RINGS + RUNS;

    file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    REQUIRE(ftruncate(file, (off_t)(EMBERQ_SHARED_SIZE + RUNS * RUN_ROOM)) == 0);
    put(TABLE(regions_used), &used, sizeof used);
    memset(runs, 0, sizeof runs);
    for (uint32_t run = 0; run < RUNS; run++)
        runs[run].entry = (struct run_entry){.offset = EMBERQ_SHARED_SIZE + run * RUN_ROOM,
                                             .size = RING_SIZE_MIN,
                                             .salt = EMBERQ_MAGIC * (run + 1)};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const steps[])(struct target) = {do_run,    do_site, do_line,  do_damage,
                                                   do_tables, do_cut,  do_round, do_part_of_round};
    const char *folder = getenv("EMBERQ_DIR");
    char path[4096];

    REQUIRE(folder && "EMBERQ_DIR names an empty folder, as in tests/fuzz/run");
    snprintf(path, sizeof path, "%s/log", folder);
    make_file(path);
    REQUIRE(follower = log_reader_new(dup(file), true));
    program_start(data, size);
    for (steps_taken = 1; program.at < program.end; steps_taken++) {
        uint8_t byte = next_byte();

        PICK(steps, byte)(aim(byte / 16 % RUNS, byte / 8 % SIDES));
    }

    emberq_log_reader *reader = log_reader_new(file, false);

    REQUIRE(reader && unlink(path) == 0);
    read_round(reader);
    read_round(follower);
    read_round(follower);
    log_reader_free(reader);
    log_reader_free(follower);
    return 0;
}
