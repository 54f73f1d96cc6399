/*
 * From a stream to a queue. The bridge pulls half a window of messages while it pushes the half
 * before, and acknowledges each once the queue has it. While the queue is full it pulls nothing,
 * and keeps telling the server that it is at work on what it holds, so that none is redelivered.
 */
#include <errno.h>
#include <string.h>

#include "bridge/pull.h"
#include "cli/report.h"

#define FULL_WAIT (200 * MILLISECOND)
#define LONGEST_RETRY (300 * SECOND)

struct in {
    struct bridge *bridge;
    size_t max_message; /* the queue's */
    bool has_records;   /* of just that size: a smaller message then counts as oversized too */
    struct pull pull;

    /* Received and not yet pushed, oldest first. */
    natsMsg **messages;
    emberq_slice *slices;
    size_t count;
    size_t bytes;

    bool full;
    int64_t next_reassurance;
    uint64_t newest_oversized; /* by its sequence number in the stream */
    int64_t left_in_stream;    /* how often an oversized message was */
};

static int in_pull(struct in *in)
{
    struct bridge *bridge = in->bridge;
    int64_t batch = (bridge->plan->settings.window + 1) / 2;

    if (in->pull.messages || in->full || in->count + batch > bridge->plan->settings.window ||
        in->bytes > (size_t)pull_most_bytes(bridge))
        return CARRY_ON;
    return pull_send(&in->pull, bridge, batch);
}

static void in_hold(struct in *in, natsMsg *message)
{
    size_t size = natsMsg_GetDataLength(message);

    if (!in->count)
        in->next_reassurance = clock_after(in->bridge->consumer.ack_wait / 4);
    in->messages[in->count] = message;
    in->slices[in->count++] = (emberq_slice){size ? natsMsg_GetData(message) : "", size};
    in->bytes += size;
}

/* With subject_delete_marker_ttl, a stream adds one of these when a subject's last message goes. */
static bool is_marker(natsMsg *message)
{
    return !natsMsg_GetDataLength(message) && *link_header(message, "Nats-Marker-Reason");
}

/* Takes over a delivery or a status. Only a delivery asks for an answer. */
static int in_take(struct in *in, natsMsg *message)
{
    struct link *link = &in->bridge->link;
    const char *reply = natsMsg_GetReply(message);
    int result;

    if (reply && *reply) {
        pull_count(&in->pull, message);
        if (!is_marker(message)) {
            in_hold(in, message);
            return CARRY_ON;
        }
        result = link_check(link, natsConnection_PublishString(link->connection, reply, "+ACK"));
    } else {
        result = pull_read_status(&in->pull, in->bridge, message);
    }
    natsMsg_Destroy(message);
    return result;
}

/* Takes what has arrived, and waits until the deadline for the first of it. */
static int in_receive(struct in *in, int64_t deadline)
{
    struct link *link = &in->bridge->link;
    int result = CARRY_ON;

    for (natsMsg *message; result == CARRY_ON && in->count < in->bridge->plan->settings.window;
         deadline = 0) {
        result = link_receive(link, &message, least(deadline, in->pull.deadline));
        if (!message)
            break;
        result = in_take(in, message);
    }
    return result == CARRY_ON ? pull_check_time(&in->pull, in->bridge) : result;
}

/* Says the same of the oldest `count` messages. */
static int in_answer(struct in *in, size_t count, const char *word)
{
    struct link *link = &in->bridge->link;
    natsStatus status = NATS_OK;

    for (size_t i = 0; !status && i < count; i++)
        status =
            natsConnection_PublishString(link->connection, natsMsg_GetReply(in->messages[i]), word);
    return link_check(link, status);
}

/* Answers for the oldest `count` messages, and lets go of them. */
static int in_release(struct in *in, size_t count, const char *word)
{
    int result = in_answer(in, count, word);

    for (size_t i = 0; i < count; i++) {
        in->bytes -= in->slices[i].size;
        natsMsg_Destroy(in->messages[i]);
    }
    in->count -= count;
    memmove(in->messages, in->messages + count, in->count * sizeof(natsMsg *));
    memmove(in->slices, in->slices + count, in->count * sizeof *in->slices);
    return result;
}

/* What is left in the stream counts against max_ack_pending, and at that nothing else comes. */
static bool in_could_block(const struct in *in)
{
    int64_t most = in->bridge->consumer.most_unacknowledged;

    return most && in->left_in_stream + 1 >= most;
}

/* Not to QUEUE.dead, which `emberq work` makes with the very limit that these are over. */
static int in_prevent_blockage(struct in *in)
{
    struct bridge *bridge = in->bridge;
    const struct plan *plan = bridge->plan;

    if (*bridge->dead_letters.name || !in_could_block(in))
        return STATUS_DONE;
    report(STATUS_DONE,
           "oversized messages could use up the max_ack_pending of consumer '%s', so from now on "
           "they are dead letters",
           plan->settings.consumer);
    return dead_letters_init(&bridge->dead_letters, &plan->settings, plan->queue, ".large");
}

/* The oldest message goes to the dead-letter queue, or back to be offered again, ever later. */
static int in_pass_oversized(struct in *in)
{
    struct bridge *bridge = in->bridge;
    const char *dead = bridge->dead_letters.name;
    jsMsgMetaData *facts;
    char text[256];
    natsStatus status = natsMsg_GetMetaData(&facts, in->messages[0]);

    if (status)
        return link_check(&bridge->link, status);

    uint64_t sequence = facts->Sequence.Stream, deliveries = facts->NumDelivered;
    size_t size = in->slices[0].size;
    size_t largest = size > bridge->stream.max_message ? size : bridge->stream.max_message;

    jsMsgMetaData_Destroy(facts);
    snprintf(text, sizeof text,
             in->has_records ? "message %" PRIu64
                               " has %zu bytes, the wrong size for queue '%s' (records of %zu)"
                             : "message %" PRIu64
                               " has %zu bytes, too large for queue '%s' (limit %zu)",
             sequence, size, bridge->plan->queue, in->max_message);

    const char *remedy = in->has_records
                             ? "give --dead-letter"
                             : "give --dead-letter, or the queue a larger --max-message";
    int error = *dead ? dead_letters_push(&bridge->dead_letters, in->slices[0], largest) : -ENOENT;

    if (error == -EMSGSIZE && in_could_block(in))
        return report(STATUS_FAILED,
                      "%s and for '%s', and would block the consumer; give another --dead-letter",
                      text, dead);
    if (!error) {
        report(STATUS_DONE, "%s; it went to queue '%s'", text, dead);
        return in_release(in, 1, "+ACK");
    }
    if (sequence > in->newest_oversized || deliveries % 16 == 0) {
        report(STATUS_DONE, "%s, and stays in stream '%s'; %s%s", text,
               bridge->plan->address.stream, *dead ? "as a dead letter: " : "",
               *dead ? emberq_error() : remedy);
    }
    if (sequence > in->newest_oversized)
        in->newest_oversized = sequence;
    in->left_in_stream++;
    snprintf(text, sizeof text, "-NAK {\"delay\":%" PRId64 "}",
             least(bridge->consumer.ack_wait * least((int64_t)deliveries, 1000), LONGEST_RETRY));
    return in_release(in, 1, text);
}

static int in_refuse_sealed(const struct in *in)
{
    const struct plan *plan = in->bridge->plan;

    return report(STATUS_ENDED,
                  "queue '%s' is sealed, so the rest stays in stream '%s'; to replace it with an "
                  "empty one: emberq create %s --fresh",
                  plan->queue, plan->address.stream, plan->queue);
}

/* Pushes as many as fit. It waits for room only once it has stopped pulling. */
static int in_push(struct in *in)
{
    struct bridge *bridge = in->bridge;
    int64_t deadline = least(bridge_deadline(bridge, FULL_WAIT), in->next_reassurance);
    int64_t wait = in->full ? deadline - monotonic_ns() : 0;
    int count = emberq_push_batch(bridge->queue, in->slices, in->count, wait > 0 ? wait : 0);

    switch (count) {
    case -EMSGSIZE:
        return in_prevent_blockage(in) ? STATUS_FAILED : in_pass_oversized(in);
    case -EAGAIN:
    case -ETIMEDOUT:
    case -EINTR:
        in->full = true;
        return CARRY_ON;
    case -EPIPE:
        return in_refuse_sealed(in);
    default:
        if (count < 0)
            return report_result(count);
        in->full &= (size_t)count < in->count;
        bridge_progress(bridge);
        return in_release(in, count, "+ACK");
    }
}

static int in_reassure(struct in *in)
{
    if (!in->count || monotonic_ns() < in->next_reassurance)
        return CARRY_ON;
    in->next_reassurance = clock_after(in->bridge->consumer.ack_wait / 4);
    return in_answer(in, in->count, "+WPI");
}

static int in_check_queue(void *self)
{
    struct in *in = self;
    emberq_info info = {.size = sizeof info};

    if (report_result(emberq_get_info(in->bridge->queue, &info)))
        return STATUS_FAILED;
    in->max_message = info.max_message;
    in->has_records = info.record_size;
    return info.sealed ? in_refuse_sealed(in) : CARRY_ON;
}

static int in_step(struct in *in)
{
    int result = bridge_check_end(in->bridge);

    in->full &= in->count > 0;
    if (result == CARRY_ON && !in->pull.messages)
        result = in_check_queue(in);
    if (result == CARRY_ON)
        result = in_pull(in);
    if (result == CARRY_ON && in->count)
        result = in_push(in);
    if (result == CARRY_ON)
        result = in_reassure(in);
    if (result == CARRY_ON)
        result = in_receive(
            in, in->count || !in->pull.messages ? 0 : bridge_deadline(in->bridge, PULL_TIME));
    return result;
}

/* Sees the pull out, since the server would hand what it got back straight to it again. */
static void in_finish_pull(struct in *in)
{
    int64_t wait = least(FULL_WAIT, in->bridge->consumer.ack_wait / 4);

    while (in->pull.messages && in_reassure(in) == CARRY_ON &&
           in_receive(in, clock_after(wait)) == CARRY_ON)
        continue;
}

static int in_carry(void *self)
{
    struct in *in = self;
    int result;

    in->pull.messages = 0;
    do
        result = in_step(in);
    while (result == CARRY_ON);
    if (result >= 0)
        in_finish_pull(in);

    /* Handing back is a courtesy: without it they come back after the ack wait. */
    if (in_release(in, in->count, "-NAK") == CARRY_ON && result >= 0)
        natsConnection_FlushTimeout(in->bridge->link.connection,
                                    in->bridge->plan->settings.ack_wait / MILLISECOND);
    return result;
}

int bridge_in(struct bridge *bridge)
{
    struct in in = {
        .bridge = bridge,
        .messages = calloc(bridge->plan->settings.window, sizeof(natsMsg *)),
        .slices = calloc(bridge->plan->settings.window, sizeof(emberq_slice)),
    };
    int status = in.messages && in.slices
                     ? bridge_run(bridge, &(struct direction){in_carry, in_check_queue, &in})
                     : report(STATUS_FAILED, "out of memory");

    free(in.messages);
    free(in.slices);
    return status;
}
