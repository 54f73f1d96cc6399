/* Any message may have no cell, so that its slot still shows an older one. */
#define FEED 1
#define WAVES 1
#define CELLS 1
#define BARE 1
#define POPS 4
#define RECALLS 1
#define PREFETCH 1
#define SLOTS 2
#define SIZE 3
#define PREFILLED 3
#define RETURNS BOUND(0, 1)
#define TRAYS 1
#define CONSUMERS 2
#define HEIR 1
#define HOLDS 2

#include "protocol/all.pml"
