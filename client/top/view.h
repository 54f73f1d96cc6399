/* What `emberq top` knows, and how it is drawn. */
#pragma once

#include <emberq/emberq.h>

#include "format/problem.h"
#include "top/screen.h"

#define HISTORY 40

/* Messages a second, oldest first. */
struct trend {
    double rates[HISTORY];
};

struct row {
    const emberq_stats *queue;
    struct trend in, out;
};

struct view {
    emberq_stats *queues;
    struct row *rows;
    int count;
    int first; /* the row at the top of the screen */
    int64_t sampled;
    struct problem trouble; /* why the last sample failed; else empty */
};

/* Also brings `first` into range. */
void view_draw(struct view *view, struct screen *screen);
