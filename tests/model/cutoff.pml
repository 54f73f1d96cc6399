/* A kernel is cut off in a push, and its port closes in good order before the next opens. */
#define PORTS 2
#define WAVES 1
#define PUSHES 1
#define BATCH 2
#define CUT_OFF 1
#define RETIRES 1
#define DEATHS BOUND(1, 2)

#include "protocol/all.pml"
