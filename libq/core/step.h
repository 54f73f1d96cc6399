/*
 * Named steps of the protocol. A build with EMBERQ_CRASH_POINTS can kill or stop the process at any
 * of them; in every other build they are nothing.
 */
#pragma once

#ifdef EMBERQ_CRASH_POINTS
void step_reach(const char *name);
#define STEP(name) step_reach(#name)
#else
#define STEP(name) ((void)0)
#endif
