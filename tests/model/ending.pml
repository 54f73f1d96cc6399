/* Messages move between holds and trays while somebody looks for the end of the stream. */
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2
#define SPLITS 1
#define TRAYS 1
#define SLOTS 2
#define BATCH 2
#define PREFILLED 2
#define SURVEY 1
#define DEATHS BOUND(1, 2)

#include "protocol/all.pml"
