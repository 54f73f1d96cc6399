/*
 * Watching an open push port's ring for a kernel that cannot go on. A kernel announces nothing, and
 * its tail is in the device's memory, so the stamps in the ring are all there is to go by.
 */
#pragma once

#include "core/file.h"

struct watch {
    uint32_t seat;    /* the port's; while it is 0, so is everything else */
    uint32_t largest; /* about the largest message that is still in the ring */
    uint64_t largest_at;
    uint64_t end;       /* of the records that consumers can reach */
    uint64_t searched;  /* how far the search for a stamp beyond `end` has come */
    bool has_hole;      /* there is one, so the push at `end` has been begun and not published */
    int64_t full_since; /* 0, or when it was first seen with this `end` and no room for `largest` */
};

/* Looks again at ring `index`, whatever it is now. A look reads a few MiB of it at most. */
void watch_look(struct watch *watch, const struct file *file, uint32_t index, int64_t now);
