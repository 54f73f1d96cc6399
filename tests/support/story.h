/*
 * Short forms for the tests of logs, in C that also compiles as HIP and as CUDA. A story is what a
 * reader gives, with a bar after each record: "missed 3|step 4|died|".
 */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <emberq/log.h>

#include "support/unit.h"

#define LOG "log"
#define CELL_BYTES (EMBERQ_LOG_CELL_WORDS * 8UL)

struct story {
    size_t size;
    char text[1 << 16];
};

static inline void log_create(const char *name, uint64_t cells)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    options.flags = EMBERQ_FRESH | EMBERQ_KIND_LOG;
    options.ring_size = cells * CELL_BYTES;
    assert_int_equal(emberq_create(name, &options), 0);
}

static inline emberq_port *log_port(const char *name)
{
    emberq_port *port = NULL;

    assert_int_equal(emberq_log_open(&port, name, NULL), 0);
    return port;
}

static inline emberq_port *log_fresh(const char *name, uint64_t cells)
{
    log_create(name, cells);
    return log_port(name);
}

static inline emberq_log_reader *log_reader(const char *name, int follow)
{
    emberq_log_reader *reader = NULL;

    assert_int_equal(emberq_log_reader_open(&reader, name, follow, NULL), 0);
    return reader;
}

__attribute__((format(printf, 2, 3))) static inline void story_add(struct story *story,
                                                                   const char *format, ...)
{
    size_t room = sizeof story->text - story->size;
    va_list arguments;

    va_start(arguments, format);

    size_t size = (size_t)vsnprintf(story->text + story->size, room, format, arguments);

    va_end(arguments);
    assert_true(size < room);
    story->size += size;
}

/* Up to the end of a round, which must be with `result`. */
static inline const char *story_of(emberq_log_reader *reader, int result)
{
    static struct story story;
    const emberq_log_record *record;
    int error;

    story.size = 0;
    story.text[0] = '\0';
    while (!(error = emberq_log_read(reader, &record, 0))) {
        if (record->event == EMBERQ_LOG_LINE)
            story_add(&story, "%s|", record->text);
        else if (record->event == EMBERQ_LOG_MISSED)
            story_add(&story, "%s %lu|", record->run ? "missed" : "dropped", record->missed);
        else
            story_add(&story, "%s|", record->event == EMBERQ_LOG_ENDED ? "ended" : "died");
    }
    assert_int_equal(error, result);
    return story.text;
}

/* All that a new reader finds. */
static inline const char *story_kept(const char *name)
{
    emberq_log_reader *reader = log_reader(name, 0);
    const char *text = story_of(reader, -EPIPE);

    emberq_log_reader_close(reader);
    return text;
}

#define assert_kept(expected) assert_string_equal(story_kept(LOG), expected)
#define assert_round(follower, expected) assert_string_equal(story_of(follower, -EAGAIN), expected)
