/*
 * Logins and TLS. The files are read for each connection, so they can be replaced under a running
 * bridge. A complaint names the option and never its value, which might be the secret itself.
 */
#pragma once

#include "bridge/link.h"

/* Returns CARRY_ON or LINK_REFUSED. */
int credentials_apply(natsOptions *options, struct link *link, const struct plan *plan);

/* Call before libnats. It tries the files, so that a mistake shows at once. Returns a status. */
int credentials_init(const struct plan *plan);
