/* A wave that reads cells overtakes a slow one of release 0.1.0, so that a ticket is void. */
#define FEED 1
#define WAVES 2
#define CELLS 1
#define POPS_ONLY 1
#define POPS 4
#define PREFETCH 2
#define SLOTS 3
#define SIZE 4
#define PREFILLED 4
#define RECALLS BOUND(0, 1)
#define TRAYS 1
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2

#include "protocol/all.pml"
