/*
 * The feeder's side of a pop port's outbox, in which kernels leave their replies. A kernel cannot
 * reach an inbox, so the feeder passes each reply on before it acknowledges the request.
 */
#pragma once

#include "core/filler.h"

/* For a request that the device has marked as done, with a reply or none. As inbox_answer(). */
int outbox_forward(struct file *file, const struct filler *filler, uint32_t slot);
