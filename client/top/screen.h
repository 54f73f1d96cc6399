/* The terminal as a full screen: entering and restoring it, keys, resizes, and clipped lines. */
#pragma once

#include <stdint.h>
#include <termios.h>

#include "format/buffer.h"

enum style {
    PLAIN,
    BOLD,
    FAINT,
    GREEN,
    YELLOW,
    RED,
    CYAN
};

enum event {
    EVENT_TIME,
    EVENT_REDRAW,
    EVENT_QUIT,
    EVENT_UP,
    EVENT_DOWN,
    EVENT_PAGE_UP,
    EVENT_PAGE_DOWN
};

struct screen {
    int width, height;
    bool colour, unicode;

    int row, column; /* of the frame that is being drawn */
    struct buffer frame;

    bool has_keys;
    struct termios saved;
    char keys[64]; /* read, and not yet acted on */
    size_t key_count;
};

void screen_open(struct screen *screen);

/* Restores the terminal. If SIGTERM or the like ended the session, the process then dies of it. */
void screen_close(struct screen *screen);

/* Waits for a key, a signal or the deadline. Handles Ctrl-Z. */
enum event screen_await(struct screen *screen, int64_t deadline);

void screen_begin(struct screen *screen);

/* Adds UTF-8 text of one column a character, and drops what lies off the screen. */
__attribute__((format(printf, 3, 4))) void screen_print(struct screen *screen, enum style style,
                                                        const char *format, ...);
void screen_end_line(struct screen *screen);
void screen_flush(struct screen *screen);
