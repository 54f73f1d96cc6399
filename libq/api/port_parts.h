/* What is behind an `emberq_port *`. port.c has a port's life, and log_port.c what a log's adds. */
#pragma once

#include <emberq/port.h>

#include "api/feeder.h"

struct emberq_port {
    emberq *queue; /* NULL if it is a log's, and off */
    emberq_gpu gpu;
    emberq_runtime runtime;
    struct region *region;
    struct filler *filler;
    struct feeder feeder;
    uint64_t tables; /* the device's address of the queue's tables */
    uint64_t cells;  /* and of a pop port's cells */
    emberq_gpu host; /* a log's side for host threads */
    bool finished;
};

/* Takes `size` bytes of the device's memory for `gpu.state`. */
int port_allocate_state(emberq_port *port, const emberq_port_options *options, size_t size);

/* Registers a part of the file with the runtime. */
int port_map(emberq_port *port, const emberq_port_options *options, void *memory, size_t size,
             uint64_t *address);

/* All but the first steps of opening, which emberq_port_close() undoes. */
typedef int port_starter(emberq_port *port, const char *name, const emberq_port_options *options);

int port_open(emberq_port **port, const char *name, uint32_t direction,
              const emberq_port_options *options, const emberq_runtime *runtime,
              port_starter *start);
