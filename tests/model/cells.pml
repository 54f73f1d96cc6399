/* A wave reads cells word by word, while the feeder writes them or after it has. */
#define FEED 1
#define WAVES 1
#define CELLS 1
#define TEARS 1
#define STALE 1
#define POPS 4
#define PREFETCH 1
#define SLOTS 2
#define SIZE 3
#define PREFILLED 3
#define RETURNS 1
#define DEATHS BOUND(0, 1)
#define TRAYS 1
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2

#include "protocol/all.pml"
