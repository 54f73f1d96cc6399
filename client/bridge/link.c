#include "bridge/link.h"

#include <stdarg.h>
#include <string.h>

#include "bridge/credentials.h"
#include "clock.h"

#define LOGIN_TRIES 4
#define CONNECT_MS 5000
#define REQUEST_MS_MIN 1000
#define REQUEST_MS_MAX 5000
#define PING_MS 10000
#define REPLY_SUBJECT_MAX 80

int link_fail(struct link *link, int verdict, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(link->trouble, sizeof link->trouble, format, arguments);
    va_end(arguments);
    return verdict;
}

struct link_words link_explain(natsStatus status)
{
    struct link_words words;
    natsStatus last = NATS_OK;
    const char *text = nats_GetLastError(&last);
    const char *place_end = text && last == status ? strstr(text, "): ") : NULL;

    text = place_end ? place_end + 3 : natsStatus_GetText(status);
    snprintf(words.text, sizeof words.text, "%.*s", (int)strcspn(text, "\r\n"), text);
    return words;
}

int link_fail_silent(struct link *link)
{
    const char *complaint;

    /* A server drops what a user may not send, and says so only on the side. */
    if (natsConnection_GetLastError(link->connection, &complaint) == NATS_NOT_PERMITTED)
        return link_fail(link, LINK_REFUSED, "%s; allow it in the user's permissions", complaint);
    return link_fail(link, LINK_LOST, "no answer");
}

int link_check(struct link *link, natsStatus status)
{
    if (status == NATS_OK)
        return CARRY_ON;
    if (natsConnection_IsClosed(link->connection))
        return link_fail(link, LINK_LOST, "the connection was lost");
    if (status == NATS_TIMEOUT)
        return link_fail_silent(link);
    return link_fail(link, LINK_LOST, "%s", link_explain(status).text);
}

/* Without a handler, libnats prints these itself. */
static void ignore_error(natsConnection *connection, natsSubscription *subscription,
                         natsStatus status, void *context)
{
    (void)connection, (void)subscription, (void)status, (void)context;
}

static natsStatus set_options(natsOptions *options, const struct server *server,
                              const struct plan *plan)
{
    char url[sizeof server->name + 8];
    char name[128];

    snprintf(url, sizeof url, "nats://%s", server->name);
    snprintf(name, sizeof name, "emberq bridge %s %s", plan->outward ? "out" : "in", plan->queue);
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetIgnoreDiscoveredServers(options, true);
    natsOptions_SetTimeout(options, CONNECT_MS);
    natsOptions_SetPingInterval(options, PING_MS);
    natsOptions_SetWriteDeadline(options, plan->settings.ack_wait / MILLISECOND);
    natsOptions_SetErrorHandler(options, ignore_error, NULL);

    natsStatus status = natsOptions_SetURL(options, url);

    return status ? status : natsOptions_SetName(options, name);
}

static int judge_connect(struct link *link, const struct plan *plan, natsStatus status)
{
    /* TLS 1.3 turns a client's certificate down only after the handshake. */
    if (plan->address.tls && status == NATS_PROTOCOL_ERROR)
        return link_fail(link, LINK_REFUSED,
                         "it hung up after the TLS handshake; check --tls-cert");

    /* A later libnats reports that as it does any other hanging up, which may pass. */
    if (plan->address.tls && (status == NATS_CONNECTION_CLOSED || status == NATS_IO_ERROR))
        return link_fail(link, LINK_LOST, "it hung up; if it always does, check --tls-cert");
    switch (status) {
    case NATS_OK:
        return CARRY_ON;
    case NATS_CONNECTION_AUTH_FAILED:
        return link_fail(link, LINK_REFUSED,
                         "the login was refused; check --user and --password-file, --token-file "
                         "or --creds");
    case NATS_SECURE_CONNECTION_WANTED:
        return link_fail(
            link, LINK_REFUSED,
            "it offers no TLS; turn that on there, or use nats:// and no certificates");
    case NATS_SSL_ERROR:
        return link_fail(link, LINK_REFUSED,
                         "TLS failed (%s); check the host's name, --tls-ca and --tls-cert",
                         link_explain(status).text);
    case NATS_NO_SERVER:
        return link_fail(link, LINK_LOST, "cannot connect");
    default:
        return link_fail(link, LINK_LOST, "cannot connect (%s)", link_explain(status).text);
    }
}

static int link_connect(struct link *link, const struct plan *plan)
{
    natsOptions *options = NULL;
    natsStatus status = natsOptions_Create(&options);
    int result =
        judge_connect(link, plan, status ? status : set_options(options, link->server, plan));

    if (result == CARRY_ON)
        result = credentials_apply(options, link, plan);
    if (result == CARRY_ON) {
        int tries = LOGIN_TRIES;

        do
            status = natsConnection_Connect(&link->connection, options);
        while (status == NATS_CONNECTION_AUTH_FAILED && credentials_may_have_been_dropped() &&
               --tries);
        result = judge_connect(link, plan, status);
    }
    natsOptions_Destroy(options);
    return result;
}

/* A cluster with no leader leaves a request unanswered, so asking again soon is what helps. */
static int64_t request_ms(const struct plan *plan)
{
    int64_t wish = plan->settings.ack_wait / MILLISECOND;

    return wish < REQUEST_MS_MIN ? REQUEST_MS_MIN : wish > REQUEST_MS_MAX ? REQUEST_MS_MAX : wish;
}

int link_open(struct link *link, const struct plan *plan)
{
    char pattern[REPLY_SUBJECT_MAX];
    int result = link_connect(link, plan);

    if (result != CARRY_ON)
        return result;

    natsStatus status = natsInbox_Create(&link->inbox);

    if (!status) {
        snprintf(pattern, sizeof pattern, "%s.*", link->inbox);
        status = natsConnection_SubscribeSync(&link->replies, link->connection, pattern);
    }
    /* The bridge asks for no more than it has room for, so libnats must drop none of it. */
    if (!status)
        status = natsSubscription_SetPendingLimits(link->replies, -1, -1);
    link->wait_ms = request_ms(plan);
    return link_check(link, status);
}

void link_close(struct link *link)
{
    natsConnection_Close(link->connection);
    natsSubscription_Destroy(link->replies);
    natsConnection_Destroy(link->connection);
    natsInbox_Destroy(link->inbox);
}

/*
 * libnats gathers what is published, and a thread writes it out 1 ms later. That suits a busy
 * bridge, but one that is about to wait has no more to add. A flush writes at once. The server's
 * answer to it is of no use here, so it gets the shortest timeout that there is.
 */
static void link_hurry(struct link *link)
{
    int arrived = 0;

    natsSubscription_GetPending(link->replies, &arrived, NULL);
    if (!arrived && natsConnection_Buffered(link->connection) > 0)
        natsConnection_FlushTimeout(link->connection, 1);
}

int link_receive(struct link *link, natsMsg **message, int64_t deadline)
{
    int64_t left = deadline ? deadline - monotonic_ns() : 0;
    natsStatus status;

    *message = NULL;
    if (left > 0)
        link_hurry(link);
    status =
        natsSubscription_NextMsg(message, link->replies, left > 0 ? left / MILLISECOND + 1 : 0);
    if (status == NATS_NO_RESPONDERS || (*message && natsMsg_IsNoResponders(*message))) {
        natsMsg_Destroy(*message);
        *message = NULL;
        return link_fail(link, LINK_LOST, "the stream is gone, or has no leader");
    }
    return status == NATS_TIMEOUT ? CARRY_ON : link_check(link, status);
}

int link_send(struct link *link, const char *subject, uint64_t number, const void *data,
              size_t size)
{
    char reply[REPLY_SUBJECT_MAX];

    snprintf(reply, sizeof reply, "%s.%" PRIu64, link->inbox, number);
    return link_check(
        link, natsConnection_PublishRequest(link->connection, subject, reply, data, (int)size));
}

uint64_t link_reply_number(const struct link *link, const natsMsg *reply)
{
    const char *subject = natsMsg_GetSubject(reply);
    size_t length = strlen(link->inbox);

    if (strncmp(subject, link->inbox, length) != 0 || subject[length] != '.')
        return UINT64_MAX;
    return strtoull(subject + length + 1, NULL, 10);
}

const char *link_header(natsMsg *message, const char *name)
{
    const char *value;

    return natsMsgHeader_Get(message, name, &value) == NATS_OK ? value : "";
}
