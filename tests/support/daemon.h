/* A private emberqd for a test program. It comes from $EMBERQ_BUILD/bin, or build/bin. */
#pragma once

#include <sys/types.h>

/* Starts it in a new folder and points $EMBERQ_DIR there. Both fit CMocka's group fixtures. */
int test_daemon_setup(void **state);
int test_daemon_teardown(void **state);

/* Ends it with a signal and starts it again, in the same folder. Each returns 0 on success. */
int test_daemon_stop(int signal);
int test_daemon_start(void);

pid_t test_daemon_pid(void);
