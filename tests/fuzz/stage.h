/*
 * The daemon inside the fuzzer's own process, with no socket, in the folder $EMBERQ_DIR. The
 * library's requests go straight to it. Every mapping of a queue gets inaccessible pages on both
 * sides, since ASan does not watch mappings.
 */
#pragma once

#include "request.h"

extern struct store stage_store;

void stage_init(void);

/* Takes over what is in the folder, or leaves it. Each does nothing if that is done already. */
void stage_start(void);
void stage_stop(void);

/* Runs one request to its end and returns the reply's text, for free(3). `files` are -1 or open. */
char *stage_ask(const struct peer *peer, const char *line, size_t length, int files[2]);

/* Deletes every queue and stops. No charge and no file may be left. */
void stage_clear(void);
