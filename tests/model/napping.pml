/* A consumer sleeps while a port opens, and its kernel pushes. */
#define PORTS 1
#define STAYS_OPEN BOUND(1, 0)
#define WAVES 1
#define PUSHES BOUND(1, 3)
#define BELL 1
#define DEATHS BOUND(0, 2)

#include "protocol/all.pml"
