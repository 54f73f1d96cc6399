/* Two producers die ahead of a third, and the daemon pads their holes while the ring laps. */
#define PRODUCERS 3
#define IN_TURN 1
#define BETS 1
#define MESSAGES 4
#define DEATHS 2

#include "protocol/all.pml"
