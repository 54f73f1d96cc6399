/*
 * This uses uv_poll_t and sendmsg rather than libuv's pipes, which can pass only sockets, and which
 * would accept any number of descriptors from a client.
 */
#include "connection.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/step.h"
#include "request.h"

#define FIRST_INPUT_SIZE 512
#define ROUNDS_PER_TURN 32
#define NEWEST 32             /* more than the server accepts in one turn */
#define UNSENT_MAX (64 << 20) /* for each user, beside one reply */

struct connection {
    uv_poll_t poll;
    struct connection *next;
    struct connection **link;
    struct connections *all;
    struct account *account;
    struct peer peer;
    int socket;

    char *input;
    size_t capacity;
    size_t filled;
    bool is_skipping; /* the rest of a line that was too long */
    bool has_hung_up;

    struct request *request;

    char *output; /* ends with a newline, not a NUL */
    size_t length;
    size_t sent;
    int files[2];
    bool has_sent_files;
    bool is_lingering; /* over, but for descriptors that the client has not taken */
};

/* What a connection needs before it can go on. */
enum need {
    NEED_NOTHING,
    NEED_INPUT,
    NEED_ROOM, /* or just its next turn, since a socket usually has room */
    NEED_STEP, /* which must not depend on the client, since others may be waiting for the request
                */
    NEED_CLOSING,
};

static void drop_request(struct connection *connection)
{
    if (connection->request)
        request_end(connection->request);
    free(connection->request);
    connection->request = NULL;
}

static void drop_files(struct connection *connection)
{
    for (int i = 0; i < 2 && connection->files[i] >= 0; i++)
        close(connection->files[i]);
    connection->files[0] = -1;
}

static void drop_output(struct connection *connection)
{
    connection->account->unsent -= connection->length;
    connection->length = connection->sent = 0;
    free(connection->output);
    connection->output = NULL;
    drop_files(connection);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void connection_close(struct connection *connection)
{
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    close(connection->socket);
    drop_request(connection);
    drop_output(connection);
    free(connection->input);
    peer_forget(&connection->peer);
    connection->account->connections--;
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
}

static enum need set_output(struct connection *connection, char *text)
{
    if (!text)
        return NEED_CLOSING;
    connection->output = text;
    connection->length = strlen(text) + 1;
    text[connection->length - 1] = '\n';
    connection->account->unsent += connection->length;
    return NEED_NOTHING;
}

static enum need send_output(struct connection *connection)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof connection->files)] = {0};
    struct iovec rest = {connection->output + connection->sent,
                         connection->length - connection->sent};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};

    if (connection->files[0] >= 0) {
        struct cmsghdr *header = (struct cmsghdr *)control;

        *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof connection->files),
                                   .cmsg_level = SOL_SOCKET,
                                   .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), connection->files, sizeof connection->files);
        message.msg_control = control;
        message.msg_controllen = sizeof control;
    }
    STEP(reply_due);

    ssize_t sent = sendmsg(connection->socket, &message, MSG_NOSIGNAL);

    if (sent < 0)
        return errno == EAGAIN || errno == EINTR ? NEED_ROOM : NEED_CLOSING;
    connection->has_sent_files |= connection->files[0] >= 0;
    drop_files(connection);
    connection->sent += sent;
    if (connection->sent == connection->length)
        drop_output(connection);
    return NEED_NOTHING;
}

/* One that has only shut its sending side still waits for the reply. */
static bool client_has_gone(const struct connection *connection)
{
    return poll(&(struct pollfd){.fd = connection->socket}, 1, 0) > 0;
}

static enum need advance_request(struct connection *connection)
{
    struct request *request = connection->request;

    if (request->needs_client && client_has_gone(connection))
        return NEED_CLOSING;
    if (connection->account->unsent > UNSENT_MAX && request->result > 0)
        request->result = refuse(&request->refusal, ENOBUFS,
                                 "this user's unread replies are over the fixed limit of %dM; read "
                                 "them, or close those connections",
                                 UNSENT_MAX >> 20);
    if (!request_step(request)) {
        if (request->result == STEP_AGAIN)
            uv_async_send(&connection->all->next_step);
        return NEED_STEP;
    }
    if (request->result == 0) {
        memcpy(connection->files, request->files, sizeof connection->files);
        request->files[0] = request->files[1] = -1;
    }

    enum need need = set_output(connection, request_render(request));

    /* At once: before anything else can happen to the region, or the loop ends. */
    if ((request->region || request->stops_daemon) && need == NEED_NOTHING)
        need = send_output(connection);
    if (request->region && need == NEED_CLOSING)
        request_undo_attach(request);
    if (request->stops_daemon)
        uv_stop(connection->poll.loop);
    drop_request(connection);
    return need;
}

static bool has_unread_files(struct connection *connection)
{
    int unread = 0;

    if (connection->has_sent_files && ioctl(connection->socket, SIOCOUTQ, &unread) == 0 && !unread)
        connection->has_sent_files = false;
    return connection->has_sent_files;
}

/* Takes a line of `length` bytes, and its end if it has one, from the input. */
static enum need take_line(struct connection *connection, size_t length)
{
    char *line = connection->input;
    size_t taken = length < connection->filled ? length + 1 : length;

    line[length] = '\0';
    if (!connection->is_skipping && strspn(line, " \t\r") < length) {
        struct request *request = connection->request = calloc(1, sizeof *request);

        if (!request)
            return NEED_CLOSING;
        request->store = connection->all->store;
        request->peer = &connection->peer;
        request->has_unread_files = has_unread_files(connection);
        request_begin(request, line, length);
    }
    connection->is_skipping = false;
    connection->filled -= taken;
    memmove(line, line + taken, connection->filled);
    return NEED_NOTHING;
}

static enum need skip_long_line(struct connection *connection)
{
    struct refusal refusal;

    connection->filled = 0;
    if (connection->is_skipping)
        return NEED_NOTHING;
    connection->is_skipping = true;

    int error = refuse(&refusal, EINVAL, "the request is longer than the fixed limit of %d bytes",
                       REQUEST_MAX);

    return set_output(connection, refusal_render(&refusal, error));
}

/* With no room for them, the kernel discards any descriptors that a client sends. */
static enum need receive_input(struct connection *connection)
{
    if (connection->filled == connection->capacity) {
        size_t capacity = connection->capacity ? REQUEST_MAX + 1 : FIRST_INPUT_SIZE;
        char *grown = realloc(connection->input, capacity + 1);

        if (!grown)
            return NEED_CLOSING;
        connection->input = grown;
        connection->capacity = capacity;
    }

    ssize_t got = recv(connection->socket, connection->input + connection->filled,
                       connection->capacity - connection->filled, 0);

    if (got < 0)
        return errno == EAGAIN || errno == EINTR ? NEED_INPUT : NEED_CLOSING;
    connection->filled += got;
    connection->has_hung_up = got == 0;
    return NEED_NOTHING;
}

static enum need advance_input(struct connection *connection)
{
    char *end = connection->filled ? memchr(connection->input, '\n', connection->filled) : NULL;

    if (end)
        return take_line(connection, end - connection->input);
    if (connection->filled > REQUEST_MAX)
        return skip_long_line(connection);
    if (connection->has_hung_up)
        return connection->filled ? take_line(connection, connection->filled) : NEED_CLOSING;
    return receive_input(connection);
}

/*
 * Descriptors in flight count against the daemon's own limit, so their connection goes on counting
 * against the user's. No event tells when they have been taken.
 */
static void connection_end(struct connection *connection)
{
    if (!has_unread_files(connection)) {
        connection_close(connection);
    } else if (!connection->is_lingering) {
        connection->is_lingering = true;
        uv_poll_stop(&connection->poll);
        shutdown(connection->socket, SHUT_RDWR);
        drop_request(connection);
        drop_output(connection);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    enum need need = status < 0 ? NEED_CLOSING : NEED_NOTHING;

    (void)events;
    for (int round = 0; need == NEED_NOTHING && round < ROUNDS_PER_TURN; round++) {
        if (connection->output)
            need = send_output(connection);
        else if (connection->request)
            need = advance_request(connection);
        else
            need = advance_input(connection);
    }
    if (need == NEED_CLOSING)
        connection_end(connection);
    else if (need == NEED_STEP)
        uv_poll_stop(poll);
    else
        uv_poll_start(poll, need == NEED_INPUT ? UV_READABLE : UV_WRITABLE, on_ready);
}

/* A new socket has room for one short line. */
static void turn_away(int socket, const struct refusal *refusal, int error)
{
    char *text = refusal_render(refusal, error);

    if (text) {
        size_t length = strlen(text);

        text[length] = '\n';
        send(socket, text, length + 1, MSG_NOSIGNAL);
    }
    free(text);
}

/* A quick client can close one connection and make the next before the loop has had its turn. */
static void notice_hang_ups(struct connections *connections, const struct account *account)
{
    struct connection *next = connections->first;

    for (int i = 0; next && i < NEWEST; i++) {
        struct connection *connection = next;

        next = connection->next;
        if (connection->account == account && !connection->is_lingering)
            on_ready(&connection->poll, 0, UV_READABLE);
    }
}

static int check_newcomer(const struct connection *connection, struct refusal *refusal)
{
    const struct store *store = connection->all->store;
    const struct account *account = connection->account;
    uint64_t limit = store->quota.limits.connections;

    if (connection->peer.is_assumed && !folder_is_private(store->folder))
        return refuse(refusal, EACCES, ASSUMED_PEERS_RULE, store->path);
    if (account->connections >= limit)
        notice_hang_ups(connection->all, account);
    if (account->connections >= limit)
        return refuse(refusal, EDQUOT,
                      "user %u is at the limit of %" PRIu64
                      " connections; close some, or raise emberqd's --max-connections",
                      account->uid, limit);
    return 0;
}

static bool admit(struct connection *connection, struct connections *connections)
{
    struct refusal refusal;

    if (peer_identify(&connection->peer, connection->socket) == 0)
        connection->account = quota_account(&connections->store->quota, connection->peer.uid);
    if (!connection->account)
        return false;

    int error = check_newcomer(connection, &refusal);

    if (error)
        turn_away(connection->socket, &refusal, error);
    return !error && uv_poll_init(connections->loop, &connection->poll, connection->socket) == 0;
}

void connections_add(struct connections *connections, int socket)
{
    struct connection *connection = malloc(sizeof *connection);

    if (connection)
        *connection = (struct connection){
            .link = &connections->first,
            .all = connections,
            .socket = socket,
            .files = {-1, -1},
        };
    if (!connection || !admit(connection, connections)) {
        if (connection)
            peer_forget(&connection->peer);
        free(connection);
        close(socket);
        return;
    }
    connection->poll.data = connection;
    connection->account->connections++;
    connection->next = connections->first;
    if (connection->next)
        connection->next->link = &connection->next;
    connections->first = connection;

    /* The request is usually there already. */
    on_ready(&connection->poll, 0, UV_READABLE);
}

void connections_resume(struct connections *connections)
{
    for (struct connection *connection = connections->first, *next; connection; connection = next) {
        next = connection->next;
        if (connection->request)
            on_ready(&connection->poll, 0, UV_READABLE);
    }
}

void connections_sweep(struct connections *connections)
{
    for (struct connection *connection = connections->first, *next; connection; connection = next) {
        next = connection->next;
        if (connection->is_lingering)
            connection_end(connection);
    }
}

void connections_close(struct connections *connections)
{
    while (connections->first)
        connection_close(connections->first);
}
