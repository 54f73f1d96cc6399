/* A kept message is handed back, and moves from tray to tray under a look for the end. */
#define CONSUMERS 3
#define HEIR 1
#define HOLDS 3
#define TRAYS 2
#define SLOTS 1
#define PREFILLED 1
#define RETURNS 1
#define SURVEY 1
#define DEATHS BOUND(0, 1)

#include "protocol/all.pml"
