/* A feeder offers messages to a wave, acts on its marks, and finishes or dies. */
#define FEED 1
#define WAVES 1
#define POPS 3
#define PREFETCH 1
#define TRAYS 1
#define SLOTS 2
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2
#define SIZE 3
#define PREFILLED 3
#define RETURNS BOUND(1, 2)
#define DEATHS BOUND(1, 3)

#include "protocol/all.pml"
