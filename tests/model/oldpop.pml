/* A popping wave of release 0.1.0 ignores the turn that two others take. */
#define WAVES 2
#define RELEASED 1
#define STOPS BOUND(0, 1)
#define LEVELS 1
#define LOOKS 2

#include "protocol/looks.pml"
