/*
 * The account of every call, beside the ledger's of its request. A request is a message whose
 * stream is its caller. A reply is a message with the request's number, whose stream is the
 * handling that made it, so two servers never give the same bytes. One of under 16 bytes is the
 * start of that.
 */
#pragma once

#include "soak/sizes.h"
#include "soak/worker.h"

/* A call, as its caller knows it. */
struct asking {
    uint32_t number;
    uint32_t size;
    size_t capacity;
    _Alignas(16) char request[MESSAGE_MAX];
};

/* Children share it. Another program gets it by its path. Both exit if they fail. */
struct book *book_new(void);
struct book *book_open(const char *path);
const char *book_path(const struct book *book);

/* Writes the next request, which has room for REPLY_ROOM, and enters its call as open. */
void book_begin(const struct worker *caller, struct asking *asking, uint32_t stream, uint32_t size);

/* Checks what a call gave. Returns 0 if that was an answer, and else `result`. */
int book_end(const struct worker *caller, const struct asking *asking, int result,
             const void *reply, size_t size);

/* The size of the reply to a request. */
uint32_t reply_size(uint32_t number, uint32_t request_size);

/* A server's next reply to that request, entered before it is given. Returns its size. */
uint32_t book_offer(struct book *book, uint32_t number, uint32_t request_size, char *reply);

/* Before a server acknowledges with no reply. */
void book_refuse(struct book *book, uint32_t number);

/* Each excuses calls that end with no reply. */
void book_purge(struct book *book, struct ledger *ledger);
void book_read_dead_letters(struct book *book, emberq *dead_letters);

/* The stderr of every `emberq work`, where it tells of dead letters that it could not keep. */
int book_work_log(const struct book *book);

/* The oldest call that a living caller still waits for, or UINT32_MAX. */
uint32_t book_first_open(struct book *book, const struct ledger *ledger);

/* After a standstill: reports the open calls that have been served. False if there is none. */
bool book_report_lost(struct book *book, struct ledger *ledger);

/* As ledger_audit(). */
void book_audit(struct book *book, struct ledger *ledger);
