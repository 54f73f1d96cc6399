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

/*
 * Older versions of libnats, 3.4 among them, leave out a signature that begins with a zero byte. So
 * one login in 256 is refused, and another try, with another nonce, mends that.
 */
bool credentials_may_have_been_dropped(void);
