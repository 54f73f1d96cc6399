/* What a port's table of callbacks and libemberq agree on, beyond <emberq/port.h>. */
#ifndef EMBERQ_DETAIL_RUNTIME_REFUSAL_H
#define EMBERQ_DETAIL_RUNTIME_REFUSAL_H

/* A failure of `allocate` that starts with this is no fault of a GPU, and names its own remedy. */
#define EMBERQ_REFUSAL "cannot choose the port's device: "

#endif
