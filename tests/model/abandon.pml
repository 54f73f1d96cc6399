/* A port dies, its GPU pushes on, and the ring is drained and retired. */
#define PORTS 1
#define WAVES BOUND(1, 2)
#define PUSHES BOUND(3, 2)
#define RETIRES 1
#define DEATHS BOUND(1, 2)

#include "protocol/all.pml"
