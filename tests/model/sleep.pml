/* Two consumers sleep, and one leaves with a message. Stamps pass through a store buffer. */
#define PRODUCERS BOUND(1, 2)
#define CONSUMERS 2
#define TAKE_ONE 1
#define MESSAGES 2
#define BELL 1
#define STORE_BUFFER 1

#include "protocol/all.pml"
