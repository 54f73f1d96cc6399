/* Where a stream is: nats://HOST[:PORT][,HOST[:PORT]...]/STREAM, or tls:// for the same. */
#pragma once

#include <stdbool.h>

#define SERVERS_MAX 32
#define HOST_MAX 255
#define NATS_NAME_MAX 200

struct server {
    char host[HOST_MAX + 1]; /* as a certificate has it */
    char name[HOST_MAX + 8]; /* HOST:PORT, with an IPv6 address in brackets */
};

struct address {
    struct server servers[SERVERS_MAX];
    unsigned count;
    bool tls;
    const char *stream;
};

/* Returns a status. It never quotes the text, which might hold a password. */
int address_parse(struct address *address, const char *text);

/* Whether a stream or a consumer can have this name. */
bool address_is_name(const char *text);
