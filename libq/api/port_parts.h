/*
 * What is behind an `emberq_port *`. port.c has a port's life, and log_port.c and call_port.c what
 * logs and calls add.
 */
#pragma once

#include <emberq/port.h>

#include "api/feeder.h"

#define DEFAULT_PREFETCH 1024

struct emberq_port {
    emberq *queue; /* NULL if it is a log's, and off */
    emberq_gpu gpu;
    emberq_runtime runtime;
    struct region *region;
    struct region *inbox; /* a call port's */
    struct filler *filler;
    struct feeder feeder;
    uint64_t tables; /* the device's address of the queue's tables */
    uint64_t cells;  /* and of a pop port's cells */
    uint64_t box;    /* and of the inbox */
    emberq_gpu host; /* a log's side for host threads */
    size_t state_size;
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

/* For a port on a call queue: checks `max_reply` and `prefetch`, and fills in their defaults. */
int port_fit_calls(const emberq_port *port, emberq_port_options *options);

/* A call port's state, from options that need not have been fitted. */
size_t port_call_state_size(const emberq_port_options *options);

int port_add_inbox(emberq_port *port, const emberq_port_options *options);

/* Turns a push port's description into a call port's. */
void port_describe_inbox(emberq_port *port);

/* What tells a kernel the shape of a box. */
uint64_t port_box_extras(const struct emberq_box *box);
