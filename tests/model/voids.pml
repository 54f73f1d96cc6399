/* A feeder offers messages to two waves, of which one is slow, so that a ticket is void. */
#define FEED 1
#define WAVES 2
#define POPS 3
#define PREFETCH 2
#define TRAYS 1
#define SLOTS 3
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2
#define SIZE 4
#define PREFILLED 4
#define RETURNS BOUND(0, 1)

#include "protocol/all.pml"
