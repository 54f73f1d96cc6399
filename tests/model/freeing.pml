/* Consumers free a port ring for its kernel. Cleared holds pass through a store buffer. */
#define PORTS 1
#define STAYS_OPEN 1
#define WAVES 1
#define PUSHES BOUND(2, 3)
#define CONSUMERS 2
#define HOLDS 2
#define COPIES 1
#define STORE_BUFFER 1

#include "protocol/all.pml"
