/*
 * Builds a model from the cast and the bounds that the including file has defined. Whatever it
 * leaves out is absent, or has the default given here.
 */
#include "bound.pml"

#ifndef SIZE
#define SIZE 2 /* records in the ring */
#endif
#ifndef BATCH
#define BATCH 1 /* the most records in one push or pop */
#endif
#ifndef PREFILLED
#define PREFILLED 0 /* messages in the ring at the start */
#endif
#ifndef MESSAGES
#define MESSAGES PREFILLED /* where the host ring's tail stops */
#endif
#ifndef DEATHS
#define DEATHS 0 /* in one run, of clients and daemons together */
#endif
#ifndef RETURNS
#define RETURNS 0 /* how often messages are handed back in one run */
#endif
#ifndef PRODUCERS
#define PRODUCERS 0
#endif
#ifndef PORTS
#define PORTS 0 /* push ports; with any, the model's ring is a port ring */
#endif
#ifndef STAYS_OPEN
#define STAYS_OPEN 0 /* whether a port is left open when its kernel ends */
#endif
#ifndef SEALERS
#define SEALERS 0
#endif
#ifndef CONSUMERS
#define CONSUMERS 1
#endif
#ifndef HOLDS
#define HOLDS 0 /* with none, consumers copy first and take no hold */
#endif
#ifndef COPIES
#define COPIES 0 /* whether they may also do so when there are holds */
#endif
#ifndef RESERVED
#define RESERVED 0 /* the last holds, which only divide orphans */
#endif
#ifndef ORPHANED
#define ORPHANED 0 /* the first messages start in the last hold, as an orphan */
#endif
#ifndef TRAYS
#define TRAYS 0 /* the first consumers have one each */
#endif
#ifndef CELLS
#define CELLS 0 /* the first popping waves read cells, and the others are of release 0.1.0 */
#endif
#ifndef LANES
#define LANES 1 /* the most tickets in one round of a wave that reads cells */
#endif
#ifndef RECALLS
#define RECALLS 0 /* in one run */
#endif

/* A process's seat is its pid, so the order of the includes matters. */
#define me _pid
#define FIRST_PORT (1 + PRODUCERS)
#define FIRST_CONSUMER (FIRST_PORT + PORTS + SEALERS)
#define SEATS (FIRST_CONSUMER + CONSUMERS)

#if PORTS
#define POSITIONS (PORTS * WAVES * PUSHES * BATCH + (PORTS - 1) * (3 * SIZE + 2))
#else
#define POSITIONS MESSAGES
#endif

bit heir_may_start;

#include "steps.pml"
#include "ledger.pml"
#include "ring.pml"
#include "hold.pml"
#include "move.pml"
#include "bell.pml"
#include "cells.pml"
#include "filler.pml"
#include "holdings.pml"
#include "seal.pml"
#include "scheduler.pml"
#include "writer.pml"
#include "region.pml"
#include "marks.pml"
#include "feed.pml"
#include "reader.pml"
#include "credit.pml"
#include "wave.pml"
#include "take.pml"
#include "recover.pml"
#include "audit.pml"
