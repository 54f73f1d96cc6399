/* A rival adopts a returned message and dies, or the feeder does. */
#define FEED 1
#define WAVES 1
#define CELLS 1
#define POPS_ONLY 1
#define POPS 1
#define RECALLS 1
#define RIVAL 1
#define PREFETCH 1
#define SLOTS 2
#define PREFILLED BOUND(1, 2)
#define DEATHS 1
#define TRAYS 1
#define CONSUMERS 3
#define HEIR 1
#define HOLDS 3

#include "protocol/all.pml"
