/* Consumers of a port ring, with a hold or none, die before they have freed what they took. */
#define PORTS 1
#define WAVES 1
#define PUSHES BOUND(1, 2)
#define CONSUMERS 2
#define HOLDS BOUND(1, 2)
#define COPIES 1
#define DEATHS 1

#include "protocol/all.pml"
