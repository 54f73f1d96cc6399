/* The sizes of requests and replies, for C and C++. */
#pragma once

#define REPLY_ROOM 6000 /* most callers have this much */
#define REPLY_MAX 40000 /* more than the smallest inbox takes */

/* A request of the first size gets a reply of one of these three, or of REPLY_MAX. */
#define VALUE_SIZE 32
#define SMALL_VALUE_SIZE 7
#define LARGE_VALUE_SIZE 48
