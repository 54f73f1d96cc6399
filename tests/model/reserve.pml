/* Holders of batches die, and leave a full table to a consumer that acquires one at a time. */
#define CONSUMERS 3
#define HEIR 1
#define HOLDS 2
#define RESERVED 1
#define PARTS 1
#define BATCH 2
#define SIZE 4
#define PREFILLED 4
#define DEATHS 2

#include "protocol/all.pml"
