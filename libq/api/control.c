#include "api/control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/error.h"
#include "api/process.h"
#include "common/clock.h"
#include "common/folder.h"
#include "common/wire.h"
#include "core/file.h"
#include "core/step.h"

#define DEFAULT_TIMEOUT_NS 5000000000
#define NS_PER_BYTE 10 /* far slower than any daemon allocates */

/* A socket that nobody listens on is a killed daemon's, whose successor may be on its way. */
#define RESTART_GRACE_NS 1000000000
#define RETRY_MS 10

#define REPLY_MAX (256 << 20)

#define NO_DAEMON_REMEDY "use `emberq run -- COMMAND`, or start one with: emberqd --background"

void call_begin(struct call *call, const char *dir, int64_t timeout_ns)
{
    call->dir = folder_named(dir);
    call->timeout_ns = timeout_ns ? timeout_ns : DEFAULT_TIMEOUT_NS;
    call->bytes = 0;
    call->text = NULL;
    call->reply = NULL;
    call->repeated = false;
    call->file = -1;
    call->seat = NULL;
    call->folder[0] = '\0';
}

void seat_unmap(void *seat)
{
    if (seat)
        munmap(seat, 1);
}

void call_end(struct call *call)
{
    free(call->text);
    cJSON_Delete(call->reply);
    if (call->file >= 0)
        close(call->file);
    seat_unmap(call->seat);
    call->text = call->seat = call->reply = NULL;
    call->file = -1;
}

/* A daemon whose socket has been deleted is about to make another. */
static bool has_pid_file(const char *folder)
{
    char path[PATH_MAX + 4];

    snprintf(path, sizeof path, "%s/pid", folder);
    return access(path, F_OK) == 0;
}

/* Returns the socket, or a negative errno: -ECONNREFUSED if a daemon may be there soon. */
static int connect_to(struct call *call, const char *folder)
{
    if (snprintf(call->folder, sizeof call->folder, "%s", folder) >= (int)sizeof call->folder)
        return -ENAMETOOLONG;

    int fd = folder_connect(folder);

    return fd == -ENOENT && has_pid_file(folder) ? -ECONNREFUSED : fd;
}

static int connect_named(struct call *call)
{
    int fd = connect_to(call, call->dir);

    if (fd == -ENOENT || fd == -ECONNREFUSED)
        return fail(fd, "no daemon in %s; " NO_DAEMON_REMEDY " --dir %s", call->dir, call->dir);
    if (fd < 0)
        return fail(fd, "cannot reach the daemon in %.300s: %s", call->dir, strerror(-fd));
    return fd;
}

static int connect_default(struct call *call)
{
    struct folder candidates[FOLDER_CANDIDATES];
    const char *distrusted = NULL;
    const char *why = NULL;
    int error = -ENOENT;

    folder_candidates(candidates);
    for (int i = 0; i < FOLDER_CANDIDATES; i++) {
        const char *path = candidates[i].path;
        const char *wrong = candidates[i].personal ? folder_distrust(path) : NULL;
        int fd = wrong ? -ENOENT : connect_to(call, path);

        if (wrong) {
            distrusted = path;
            why = wrong;
        }
        if (fd >= 0 || fd == -EAGAIN)
            return fd;
        if (fd == -ECONNREFUSED)
            error = fd;
        else if (fd != -ENOENT && fd != -EACCES)
            return fail(fd, "cannot reach the daemon in %s: %s", path, strerror(-fd));
    }
    if (distrusted)
        return fail(-EACCES, "refusing %s, which %s; remove it, or set EMBERQ_DIR", distrusted,
                    why);
    return fail(error, "no daemon in %s, %s or %s; " NO_DAEMON_REMEDY, candidates[0].path,
                candidates[1].path, candidates[2].path);
}

static int await(int fd, short events, int64_t deadline)
{
    for (int64_t left; (left = deadline - monotonic_ns()) > 0;) {
        struct timespec timeout = {left / 1000000000, left % 1000000000};

        if (ppoll(&(struct pollfd){fd, events, 0}, 1, &timeout, NULL) > 0)
            return 0;
    }
    return -ETIMEDOUT;
}

/* A daemon that refuses the connection says why and hangs up, so a failure here decides nothing. */
static void send_line(int fd, const char *request, int64_t deadline)
{
    char ending[] = {WHILE_AWAITED, '\n'};
    size_t length = strlen(request);

    for (size_t done = 0; done < length + sizeof ending;) {
        size_t over = done > length ? done - length : 0;
        struct iovec parts[] = {{(char *)request + done - over, length + over - done},
                                {ending + over, sizeof ending - over}};
        ssize_t sent =
            sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);

        if (sent >= 0)
            done += sent;
        else if (errno != EAGAIN || await(fd, POLLOUT, deadline))
            return;
    }
}

/* The seat's lock lives as long as its file description, and only this mapping refers to that. */
static int take_seat(struct call *call, const int fds[2])
{
    void *seat = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fds[1], 0);

    close(fds[1]);
    call->file = fds[0];
    if (seat == MAP_FAILED)
        return -ENOMEM;
    madvise(seat, 1, MADV_DONTFORK);
    call->seat = seat;
    STEP(seat_mapped);

    /* As the stdout of a program that had closed its own, the queue would be printed over. */
    if (call->file <= STDERR_FILENO) {
        call->file = fcntl(fds[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(fds[0]);
    }
    return call->file < 0 ? -EMFILE : 0;
}

static ssize_t receive(struct call *call, int fd, char *buffer, size_t capacity)
{
    int fds[2];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fds)];
    struct msghdr message = {
        .msg_iov = &(struct iovec){buffer, capacity},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = call->seat ? 0 : sizeof control,
    };

    process_hold_forks();

    ssize_t result = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    struct cmsghdr *header = result > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    size_t count = header ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    int error = result < 0 ? -errno : 0;

    if (count)
        memcpy(fds, CMSG_DATA(header), count * sizeof(int));
    if (count == 1)
        close(fds[0]);
    if (count == 2)
        error = take_seat(call, fds);
    else if (result > 0 && message.msg_flags & MSG_CTRUNC)
        error = -EMFILE;
    process_allow_forks();
    return error ? error : result;
}

static int receive_line(struct call *call, int fd, int64_t deadline)
{
    size_t capacity = 0;
    size_t length = 0;
    int silence = -ECONNRESET;

    while (!length || call->text[length - 1] != '\n') {
        if (length == capacity) {
            capacity = capacity ? 4 * capacity : 4096;

            char *grown = capacity <= REPLY_MAX ? realloc(call->text, capacity) : NULL;

            if (!grown)
                return -ENOMEM;
            call->text = grown;
        }

        /* Hanging up before the last look means that no reply is both sent and missed. */
        if (await(fd, POLLIN, deadline)) {
            shutdown(fd, SHUT_RDWR);
            silence = -ETIMEDOUT;
        }

        ssize_t got = receive(call, fd, call->text + length, capacity - length);

        if (got > 0)
            length += got;
        else if (!got || silence == -ETIMEDOUT)
            return silence;
        else if (got != -EAGAIN)
            return (int)got;
    }
    call->text[length - 1] = '\0';
    return 0;
}

static int explain_silence(const struct call *call, int error)
{
    switch (error) {
    case -ENOMEM:
        return fail_out_of_memory();
    case -EMFILE:
        return fail_out_of_files();
    case -ECONNRESET:
        return fail(-ECONNREFUSED, "the daemon in %.300s hung up; see its log", call->folder);
    default:
        return fail(-ETIMEDOUT,
                    "the daemon in %.300s does not answer; if it is stopped, send it SIGCONT",
                    call->folder);
    }
}

/* Gets one reply's text, through any number of restarts that the deadline allows. */
static int converse(struct call *call, const char *request)
{
    int64_t now = monotonic_ns();
    int64_t bytes = (int64_t)(call->bytes < RING_SIZE_MAX ? call->bytes : RING_SIZE_MAX);
    int64_t deadline = deadline_after(deadline_after(now, call->timeout_ns), bytes * NS_PER_BYTE);
    int64_t grace = now + RESTART_GRACE_NS;

    for (;; poll(NULL, 0, RETRY_MS)) {
        int fd = call->dir ? connect_named(call) : connect_default(call);
        int error = fd;

        if (fd >= 0) {
            send_line(fd, request, deadline);
            error = receive_line(call, fd, deadline);
            close(fd);
            if (error != -ECONNRESET)
                return error ? explain_silence(call, error) : 0;
            call_end(call);
            call->repeated = true;
        }
        now = monotonic_ns();
        if (error == -ECONNRESET || error == -EAGAIN) {
            if (now >= deadline)
                return explain_silence(call, error);
        } else if (error != -ECONNREFUSED && error != -ENOENT) {
            return error;
        } else if (now >= deadline || (!call->repeated && (error == -ENOENT || now >= grace))) {
            return -ECONNREFUSED;
        }
    }
}

int call_send_text(struct call *call, const char *request)
{
    int error = converse(call, request);

    if (error)
        return error;
    call->reply = cJSON_Parse(call->text);
    if (reply_number(call->reply, "ok"))
        return 0;

    const char *message = reply_text(call->reply, "message");

    if (!message)
        return fail(-EPROTO, "what answers in %.300s is not emberqd", call->folder);

    const char *lacked = !strcmp(message, "unknown field \"record_type\"") ? "record types"
                         : !strcmp(message, "unknown field \"kind\"")      ? "logs or call queues"
                                                                           : NULL;

    if (lacked)
        return fail(-EPROTO,
                    "the daemon in %.300s is of release 0.1.0, which has no %s; upgrade "
                    "emberqd and restart it",
                    call->folder, lacked);
    return fail(-wire_error_number(reply_text(call->reply, "error")), "%s", message);
}

int call_send(struct call *call, cJSON *request)
{
    char *text = request ? cJSON_PrintUnformatted(request) : NULL;
    int error = text ? call_send_text(call, text) : fail_out_of_memory();

    cJSON_free(text);
    cJSON_Delete(request);
    return error;
}
