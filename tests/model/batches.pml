/* Batches through the host ring, one of which dies half written. */
#define PRODUCERS 2
#define BATCH 2
#define SIZE BOUND(2, 3)
#define MESSAGES BOUND(4, 5)
#define DEATHS BOUND(1, 2)

#include "protocol/all.pml"
