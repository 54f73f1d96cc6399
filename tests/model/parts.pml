/* A part of an orphan is acquired or popped, while a producer waits for its space. */
#define PRODUCERS 1
#define CONSUMERS 2
#define HEIR BOUND(1, 0)
#define HOLDS 3
#define PARTS 1
#define PREFILLED 2
#define ORPHANED 2
#define MESSAGES 3
#define DEATHS 1

#include "protocol/all.pml"
