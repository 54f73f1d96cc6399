/* Pushes through a handle, or through a push port on the host back end, which wakes nobody. */
#pragma once

#include <emberq/port.h>

#include "bench/trial/trial.h"

struct sender {
    emberq *queue;
    emberq_port *port;
};

/* A port's ring has the settings' size. */
struct sender sender_open(const char *name, bool through_port);
void sender_push(const struct sender *sender, const void *message, uint32_t size);
