/*
 * emberq move: acquires a batch, pushes it, and acknowledges only what went in. Like pop, it waits
 * for room with just one message in hand, and that in a tray.
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/report.h"
#include "commands.h"
#include "session.h"

#define BATCH 1024

struct move {
    struct session from;
    struct session to;
    emberq_message messages[BATCH];
    uint64_t moved;
};

static int give_up(const struct move *move, int result)
{
    const char *cause = emberq_error();
    int status = result == -EPIPE ? STATUS_ENDED : STATUS_FAILED;

    if (result == -EINTR)
        cause = "stopped by a signal";
    if (result == -ETIMEDOUT) {
        cause = "timed out waiting for room";
        status = STATUS_TIMED_OUT;
    }
    return report(status, "%s (%" PRIu64 " message%s moved, and the rest are still in '%s')", cause,
                  move->moved, plural(move->moved), move->from.name);
}

static int attempt_push(emberq *queue, void *context, int64_t timeout_ns)
{
    struct move *move = context;

    session_keep(&move->from, move->messages);

    int error = emberq_push(queue, move->messages->data, move->messages->size, timeout_ns);

    return error ? error : 1;
}

static int settle(struct move *move, const emberq_message *messages, int count, int verdict)
{
    return count ? emberq_settle(move->from.queue, messages, (size_t)count, verdict) : 0;
}

/* Returns 0 or the library's error. What is held after a failure goes back, as it was. */
static int move_batch(struct move *move, int count)
{
    const emberq_message *messages = move->messages;
    emberq_slice slices[BATCH];

    for (int i = 0; i < count; i++)
        slices[i] = (emberq_slice){messages[i].data, messages[i].size};

    int result = emberq_push_batch(move->to.queue, slices, (size_t)count, 0);

    if (result == -EAGAIN) {
        settle(move, messages + 1, count - 1, EMBERQ_UNREAD);
        count = 1;
        result = session_wait(&move->to, "room in", move->to.settings->timeout, attempt_push, move);
    }

    int pushed = result < 0 ? 0 : result;
    int error = settle(move, messages, pushed, EMBERQ_ACK);

    settle(move, messages + pushed, count - pushed, EMBERQ_UNREAD);
    move->moved += (uint64_t)pushed;
    return result < 0 ? result : error;
}

static int move_messages(struct move *move, uint64_t most)
{
    int status = session_count_waiting(&move->from, &most);

    while (!status && move->moved < most) {
        uint64_t left = most - move->moved;
        int result = session_checkpoint(&move->to)
                         ? -EINTR
                         : emberq_acquire_batch(move->from.queue, move->messages,
                                                left < BATCH ? left : BATCH, 0);

        if (result == -EAGAIN || result == -EPIPE)
            break;
        if (result > 0)
            result = move_batch(move, result);
        if (result < 0)
            status = give_up(move, result);
    }
    if (!status && notice_is_possible())
        report(STATUS_DONE, "moved %" PRIu64 " message%s", move->moved, plural(move->moved));
    return status;
}

/* Even where the sizes agree, TO's consumers would misread every message. */
static int check_types(const struct move *move)
{
    const emberq_info *from = &move->from.opening;
    const emberq_info *to = &move->to.opening;

    if (!from->record_type || !to->record_type || !strcmp(from->record_type, to->record_type))
        return STATUS_DONE;
    return report(STATUS_FAILED,
                  "'%s' and '%s' have different record types, of %" PRIu64 " and %" PRIu64
                  " bytes; 'emberq stat' shows them",
                  move->from.name, move->to.name, from->record_size, to->record_size);
}

static int move_run(const struct settings *settings)
{
    struct settings source = *settings;
    struct move move = {0};

    if (!strcmp(settings->queue, settings->operands[0]))
        return report(STATUS_USAGE, "FROM and TO are the same queue; name another");
    source.library.flags |= EMBERQ_NO_CREATE;

    /* Signals interrupt the queue that is opened last, and only that one is ever waited for. */
    int status = session_open(&move.from, &source, EMBERQ_POP);

    if (!status && move.from.opening.kind == EMBERQ_KIND_CALLS)
        status = report(STATUS_FAILED, REFUSED_TAKING, move.from.name, move.from.name);
    if (!status)
        status = session_open_target(&move.to, settings, settings->operands[0],
                                     move.from.opening.record_type);
    if (!status)
        status = check_types(&move);
    move.to.polls = true;
    if (!status)
        status = move_messages(&move, GIVEN(settings, MOST) ? settings->count : UINT64_MAX);
    return session_close(&move.to, session_close(&move.from, status));
}

const struct command move_command = {
    .name = "move",
    .usage = "FROM TO [-n N]",
    .summary = "move the waiting messages to another queue",
    .details = "A message leaves FROM only once it is in TO, where its tries count from 1 again.\n"
               "Waits while TO is full, and creates a missing one with FROM's record type.\n",
    .examples = "  emberq move jobs.dead jobs\n"
                "  emberq move backlog jobs -n 100\n",
    .options = WITH(MOST) | WITH(TIMEOUT) | WITH(NO_CREATE),
    .operands = TWO_QUEUES,
    .run = move_run,
};
