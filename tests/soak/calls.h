/* The workers of the soak of calls. Its servers in C are the consumers, with server_answer(). */
#pragma once

#include "soak/book.h"

#define CALL_ROLES 14
#define PYTHON_ROLES 2 /* the last ones */

extern const struct role call_roles[CALL_ROLES];

/* The command line of relay.py, for sh; or NULL. */
extern const char *python_relay;

/* Each plays both a caller and a server, and leaves one fault in the account. */
extern void (*const call_planters[FAULT_COUNTS])(struct worker *worker, emberq *queue);

int play_kernel_caller(struct worker *worker);
int play_kernel_server(struct worker *worker);
int play_cpp_caller(struct worker *worker);
int play_cpp_server(struct worker *worker);
int play_python_caller(struct worker *worker);
int play_python_server(struct worker *worker);
int play_call_command(struct worker *worker);
int play_work_command(struct worker *worker);

/* The soak is also the job of `emberq work`, with this option and the book's path. */
#define JOB_OPTION "--job"
int job_main(const char *path);

/* Replies to requests that are held, or now and then acknowledges them with no reply. */
int server_answer(struct worker *worker, emberq *queue, const emberq_message *requests,
                  const uint32_t *numbers, uint32_t count);

/* After a reply: that the handle has no second answer, and that the first is still in its inbox. */
void caller_check_once(const struct worker *caller, emberq *queue, uint32_t number,
                       const char *reply, size_t size);

static inline bool dice_refuses(uint64_t *dice)
{
    return dice_below(dice, 32) == 0;
}
