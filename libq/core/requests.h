/*
 * The messages of a call queue, for whoever takes them. Here a message still has its envelope.
 *
 * A request is answered first and acknowledged second, so one that has left the queue has had its
 * answer, and a death between the two only has it handled again.
 */
#pragma once

#include "core/inbox.h"
#include "core/reader.h"

/* As reader_take() in place, but it drops the leading requests whose callers have gone. */
int requests_take(struct reader *reader, struct want *want);

/* Answers and acknowledges a request, whose `size` is not looked at. -EINVAL if it is not held. */
int request_reply(struct holdings *holdings, const emberq_message *request, const void *reply,
                  uint32_t size);

/* As holdings_settle(). A request that is acknowledged here is answered with EMBERQ_NO_REPLY. */
int requests_settle(struct holdings *holdings, const emberq_message *requests, size_t count,
                    int verdict);

/*
 * For the daemon: these drop some of the requests whose callers have gone, from the front of a ring
 * or of the orphans. They return whether they got anywhere, or an error.
 */
int requests_drop_stale(struct reader *reader, uint32_t index);
int requests_drop_stale_orphans(struct reader *reader);
