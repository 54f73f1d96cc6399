/* Why a request failed, in the words that the client is sent. */
#pragma once

struct refusal {
    char message[400];
};

/* Returns `-error`. */
__attribute__((format(printf, 3, 4))) int refuse(struct refusal *refusal, int error,
                                                 const char *format, ...);

/* For a system call that failed with `error` while the daemon tried to do `what`. */
int refuse_system(struct refusal *refusal, int error, const char *what);
