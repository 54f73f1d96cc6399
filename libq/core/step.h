/*
 * Named steps of the protocol, and its guards, which have the names of the model's switches. A
 * build with EMBERQ_CRASH_POINTS can kill or stop the process at any step, and take any guard out.
 * In every other build a step is nothing and a guard is true.
 */
#pragma once

#include <stdbool.h>

#ifdef EMBERQ_CRASH_POINTS
void step_reach(const char *name);
bool guard_is_on(const char *name);
#define STEP(name) step_reach(#name)
#define EMBERQ_STEP STEP /* for the short path, if this file is included before it */
#define GUARD(name) guard_is_on(#name)
#else
#define STEP(name) ((void)0)
#define GUARD(name) true
#endif
