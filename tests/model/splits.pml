/* A batch is settled out of order, while a producer waits for its space. */
#define PRODUCERS 1
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2
#define SPLITS 1
#define BATCH 2
#define PREFILLED 2
#define MESSAGES 3
#define RETURNS 1
#define DEATHS BOUND(1, 2)

#include "protocol/all.pml"
