/* What the command line and the environment ask of a bridge. */
#pragma once

#include <stdint.h>

#include "bridge/address.h"

#define WINDOW_MAX 16384

struct plan {
    bool help;
    bool version;

    bool outward; /* from the queue to the stream */
    const char *queue;
    struct address address;

    const char *dir;
    bool no_create;
    const char *dead_letter;
    const char *subject;
    const char *consumer;
    uint32_t replicas; /* 0 if not given */
    uint32_t window;
    int64_t ack_wait;
    bool ack_wait_given;
    int64_t timeout;

    const char *user;
    const char *password_file;
    const char *token_file;
    const char *creds_file;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
};

/* Reads the words after the program's name. Returns a status. */
int plan_parse(struct plan *plan, char **words);

void plan_print_help(void);
