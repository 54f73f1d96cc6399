/* Consumers bet on `head`, beside others that acquire, hand back and die. */
#define CONSUMERS 2
#define HOLDS 2
#define PREFILLED 2
#define RETURNS 1
#define COPIES 1
#define HEAD_BETS 1
#define DEATHS BOUND(1, 2)

#include "protocol/all.pml"
