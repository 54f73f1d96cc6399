/* The long way of every call that takes messages: it checks, waits, and words the error. */
#pragma once

#include "api/handle.h"

/* Returns a count or an error. `was_empty`: the caller has just looked, and found nothing. */
int take_after(emberq *queue, struct want *want, int64_t timeout_ns, bool was_empty);

/* Returns -EAGAIN, for a call that has found nothing and does not wait. */
int take_report_empty(emberq *queue);
