/* A wave of two lanes meets a message that its buffers cannot hold, and tries again with more. */
#define FEED 1
#define WAVES BOUND(1, 2)
#define CELLS 1
#define LANES 2
#define CREDIT 1
#define MISFIT 2
#define POPS_ONLY 1
#define POPS 3
#define PREFETCH 2
#define SLOTS 3
#define SIZE 3
#define PREFILLED BOUND(3, 2)
#define TRAYS 1
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2

#include "protocol/all.pml"
