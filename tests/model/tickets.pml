/* A wave of two lanes shares credit with one of release 0.1.0, or with another like itself. */
#define FEED 1
#define WAVES 2
#define CELLS BOUND(1, 2)
#define LANES 2
#define CREDIT 1
#define POPS_ONLY 1
#define POPS 3
#define PREFETCH 2
#define SLOTS 3
#define SIZE 2
#define PREFILLED 2
#define TRAYS 1
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2

#include "protocol/all.pml"
