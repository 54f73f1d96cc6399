/* Waves share the credit of a port ring. */
#define PORTS 1
#define WAVES 2
#define PUSHES 2
#define BATCH BOUND(1, 2)
#define CREDIT 1

#include "protocol/all.pml"
