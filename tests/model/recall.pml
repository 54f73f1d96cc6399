/* A feeder asks for a message back, and a rival may adopt it. */
#define FEED 1
#define WAVES 1
#define CELLS 1
#define POPS_ONLY 1
#define POPS 2
#define RECALLS 1
#define RIVAL 1
#define PREFETCH 1
#define SLOTS 2
#define SIZE 3
#define PREFILLED 3
#define DEATHS BOUND(0, 1)
#define TRAYS 1
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2

#include "protocol/all.pml"
