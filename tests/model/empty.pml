/* Popping waves take turns to look for messages, until a stop or the end. */
#define WAVES 2
#define STOPS 1
#define LEVELS BOUND(1, 2)
#define LOOKS BOUND(3, 5)

#include "protocol/looks.pml"
