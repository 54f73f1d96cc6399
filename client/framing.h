/* What --format, --null, --struct and --csv come to, and a queue's record type in their absence. */
#pragma once

#include "session.h"

/* Completes `settings->framing`, and returns a status. Call framing_free() in either case. */
int framing_choose(struct settings *settings);

void framing_free(void);

/* session_open() for a command that reads or prints messages: it also sets `session->framing`. */
int framing_open(struct session *session, const struct settings *settings, uint32_t role);

/*
 * The same for a caller, whose `session->framing` is that of its requests. An argument is not
 * framed, so there the record type holds whatever the format.
 */
int framing_open_calls(struct session *session, const struct settings *settings,
                       struct framing *replies);

/* Sets it to the open queue's record type, unless there is none or a format was given. */
int framing_adopt(struct session *session);
