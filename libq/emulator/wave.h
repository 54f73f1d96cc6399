/* One resident wave of the host back end. */
#pragma once

#include "emulator/block.h"

/* Runs wave `number` of each block that comes to this place, on the calling thread. */
void wave_serve(struct block *block, uint32_t number);
