/* Consumers race to pop, acquire, hand back and adopt, and close and open their handles. */
#define CONSUMERS 2
#define HOLDS 2
#define PREFILLED 2
#define RETURNS 1
#define LEAVES 1
#define COPIES 1
#define STREAKS 1
#define DEATHS BOUND(1, 2)

#include "protocol/all.pml"
