/* A stray store damages a cell. */
#define FEED 1
#define WAVES 1
#define CELLS 1
#define TEARS 1
#define STRAYS 1
#define POPS 4
#define PREFETCH 1
#define SLOTS 2
#define SIZE 3
#define PREFILLED 3
#define TRAYS 1
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2

#include "protocol/all.pml"
