/* Stdin, for the commands that send what they read: push and call. */
#pragma once

#include <sys/types.h>

#include "format/decoder.h"
#include "session.h"

/* A decoder for the session's framing and its queue's limits. */
struct decoder input_decoder(const struct session *session);

/* Whether stdin has turned readable in that time. A signal ends the wait too. */
bool input_await(int timeout_ms);

/* Returns a count or a negative errno, which is -EINTR only if the session was stopped. */
ssize_t input_read(struct session *session, char *room, size_t size);
