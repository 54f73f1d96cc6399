/* A consumer sleeps while another hands a message back, or dies. */
#define CONSUMERS 2
#define HOLDS 2
#define PREFILLED 1
#define RETURNS 1
#define TAKE_ONE 1
#define BELL 1
#define DEATHS BOUND(1, 2)

#include "protocol/all.pml"
