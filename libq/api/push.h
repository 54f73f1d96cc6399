/* Where pushes meet calls. */
#pragma once

#include "api/handle.h"
#include "core/inbox.h"

/* Returns -EPROTOTYPE. */
int push_refuse_call_queue(const emberq *queue);

/* Pushes a request behind its envelope, and leaves what is left of the timeout. */
int push_request(emberq *queue, struct envelope envelope, emberq_slice request,
                 int64_t *timeout_ns);
