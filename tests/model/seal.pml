/* A port opens as the queue is sealed, and somebody looks for the end of the stream. */
#define PORTS 1
#define WAVES 1
#define PUSHES 1
#define SEALERS 1
#define SURVEY 1
#define DEATHS BOUND(1, 2)

#include "protocol/all.pml"
