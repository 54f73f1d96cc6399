/* Pushing waves take turns to look for room, until the port is stopped. */
#define PUSHING 1
#define WAVES 2
#define STOPS 1
#define LEVELS BOUND(1, 2)
#define LOOKS BOUND(3, 5)

#include "protocol/looks.pml"
