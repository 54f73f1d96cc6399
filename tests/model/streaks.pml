/* A producer laps consumers that bet on `head`, or pop with a hold and write back what they hold. */
#define PRODUCERS 1
#define CONSUMERS 2
#define SIZE 1
#define PREFILLED 1
#define MESSAGES BOUND(2, 3)
#define HOLDS 2
#define COPIES 1
#define STREAKS 1
#define HEAD_BETS 1
#define DEATHS BOUND(0, 1)

#include "protocol/all.pml"
