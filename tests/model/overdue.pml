/* A wave stalls or is cut off in a look, and another takes the turn away. */
#define WAVES 2
#define OVERDUE BOUND(1, 2)
#define STOPS BOUND(0, 1)
#define LEVELS 2
#define LOOKS 2

#include "protocol/looks.pml"
