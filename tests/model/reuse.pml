/* A second port carries on in the ring of the first, or in its entry of the table. */
#define PORTS 2
#define WAVES 1
#define PUSHES 1
#define CONSUMERS 2
#define RETIRES 1
#define DEATHS BOUND(0, 1)

#include "protocol/all.pml"
