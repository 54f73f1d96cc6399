/* Lines on stderr, marked with their priority when that is the journal. */
#pragma once

#include <stdbool.h>
#include <syslog.h>

void log_init(bool quiet);

/* `priority` is LOG_ERR, LOG_WARNING or LOG_INFO. */
__attribute__((format(printf, 2, 3))) void log_line(int priority, const char *format, ...);
