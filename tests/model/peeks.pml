/* Two waves read cells before they own the tickets, while the feeder may recall one. */
#define FEED 1
#define WAVES 2
#define CELLS 2
#define POPS_ONLY 1
#define POPS 3
#define RECALLS 1
#define PREFETCH 1
#define SLOTS 2
#define SIZE 3
#define PREFILLED BOUND(2, 3)
#define RETURNS BOUND(0, 1)
#define TRAYS 1
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2

#include "protocol/all.pml"
