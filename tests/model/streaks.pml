/* A producer laps consumers that pop with a hold or without one, and write back what they hold. */
#define PRODUCERS 1
#define CONSUMERS 2
#define SIZE 1
#define PREFILLED 1
#define MESSAGES BOUND(2, 3)
#define HOLDS 2
#define COPIES 1
#define STREAKS 1
#define DEATHS BOUND(0, 1)

#include "protocol/all.pml"
