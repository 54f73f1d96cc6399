/* emberq stop: ends a daemon, and frees the queues that it has or has left. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "cli/member.h"
#include "cli/report.h"
#include "commands.h"
#include "common/folder.h"
#include "common/leftovers.h"

#define NO_DAEMON (-1) /* in place of a status */
#define MEND_TRIES 200 /* a daemon whose socket or pid file is deleted soon makes another */
#define PATIENCE_SECONDS 5
#define AWAITED_END "\t\n" /* see WHILE_AWAITED */

/*
 * The library repeats a request until some daemon answers, and that could be the next one. So this
 * has a connection of its own, and keeps to it.
 */
struct target {
    const char *path;
    bool removes;
    int folder;
    int pid_file; /* which the daemon keeps locked until it has gone */
    FILE *connection;
};

static void open_pid_file(struct target *target, int tries)
{
    while ((target->pid_file = openat(target->folder, "pid", O_RDONLY | O_CLOEXEC)) < 0 &&
           errno == ENOENT && --tries)
        poll(NULL, 0, FOLDER_RETRY_MS);
}

static bool daemon_lives(const struct target *target)
{
    if (flock(target->pid_file, LOCK_SH | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    flock(target->pid_file, LOCK_UN);
    return false;
}

static int reach_daemon(struct target *target)
{
    int fd;

    open_pid_file(target, 1);
    if (target->pid_file >= 0 && !daemon_lives(target)) {
        close(target->pid_file);
        target->pid_file = -1;
    }
    for (int tries = 1; (fd = folder_connect(target->path)) < 0; tries++) {
        if (fd != -ENOENT && fd != -ECONNREFUSED && fd != -EAGAIN)
            return report(STATUS_FAILED, "cannot reach the daemon in %s: %s", target->path,
                          strerror(-fd));
        if (!daemon_lives(target))
            return NO_DAEMON;
        if (tries == MEND_TRIES)
            return report(STATUS_FAILED,
                          "the daemon in %s does not listen; end it with: kill $(cat %s/pid)",
                          target->path, target->path);
        poll(NULL, 0, FOLDER_RETRY_MS);
    }
    fcntl(fd, F_SETFL, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS},
               sizeof(struct timeval));
    target->connection = fdopen(fd, "r");
    return target->connection ? STATUS_DONE : report(STATUS_FAILED, "out of memory");
}

/* Returns a status, or NO_DAEMON if it has hung up. The caller deletes `*reply`. */
static int ask(const struct target *target, const char *request, cJSON **reply)
{
    char *line = NULL;
    size_t capacity = 0;

    send(fileno(target->connection), request, strlen(request), MSG_NOSIGNAL);
    do {
        clearerr(target->connection);
        errno = 0;
    } while (getline(&line, &capacity, target->connection) < 0 && errno == EINTR);

    bool is_silent = errno == EAGAIN;
    bool is_whole = !feof(target->connection) && !ferror(target->connection);

    *reply = is_whole ? cJSON_Parse(line) : NULL;
    free(line);
    if (is_silent)
        return report(STATUS_FAILED,
                      "the daemon in %s does not answer; if it is stopped, send it SIGCONT",
                      target->path);
    return is_whole ? STATUS_DONE : NO_DAEMON;
}

static int remove_leftovers(const struct target *target)
{
    int error = target->removes ? leftovers_clear(target->path) : 0;

    if (error == -EBUSY)
        return report(STATUS_FAILED,
                      "another daemon has started in %s, and keeps the queues; try again",
                      target->path);
    if (error && error != -ENOENT)
        return report(STATUS_FAILED, "cannot remove the queues in %s: %s", target->path,
                      strerror(-error));
    return STATUS_DONE;
}

/*
 * Release 0.1 knows only signals. The pid that it tells means nothing in another pid namespace, so
 * it counts only if the kernel gives the same for whoever listens.
 */
static int signal_old_daemon(const struct target *target, double pid)
{
    struct ucred peer = {0};

    getsockopt(fileno(target->connection), SOL_SOCKET, SO_PEERCRED, &peer,
               &(socklen_t){sizeof peer});
    if (peer.pid <= 1 || peer.pid != pid)
        return report(STATUS_FAILED,
                      "the daemon in %s is too old for this command; stop its service, or run this "
                      "where it was started: kill %.0f",
                      target->path, pid);
    if (kill(peer.pid, SIGTERM) < 0)
        return report(STATUS_FAILED, "cannot stop the daemon of user %u in %s: %s", peer.uid,
                      target->path, strerror(errno));
    return STATUS_DONE;
}

/* `*did_all` says that the daemon itself sees to the queues. */
static int ask_to_stop(struct target *target, bool *did_all)
{
    const char *stop = target->removes ? "{\"request\":\"stop\",\"remove\":true}" AWAITED_END
                                       : "{\"request\":\"stop\"}" AWAITED_END;
    cJSON *info = NULL, *reply = NULL;
    int status = ask(target, "{\"request\":\"info\"}" AWAITED_END, &info);

    /* Only now is a daemon that is started on demand sure to have one. */
    if (!status && target->pid_file < 0)
        open_pid_file(target, MEND_TRIES);
    if (!status)
        status = ask(target, stop, &reply);
    *did_all = cJSON_IsTrue(member_of(reply, "ok"));
    if (!status && !strcmp(member_text(reply, "error"), "EINVAL"))
        status = signal_old_daemon(target, cJSON_GetNumberValue(member_of(info, "pid")));
    else if (!status && !*did_all)
        status = report(STATUS_FAILED, "the daemon in %s refuses: %s", target->path,
                        member_text(reply, "message"));
    cJSON_Delete(info);
    cJSON_Delete(reply);
    return status;
}

/* One that has hung up may be going, or may live on and have turned the connection away. */
static int confirm_end(const struct target *target)
{
    for (int tries = 1; daemon_lives(target); tries++) {
        if (tries == MEND_TRIES)
            return report(STATUS_FAILED, "the daemon in %s hung up; see its log", target->path);
        poll(NULL, 0, FOLDER_RETRY_MS);
    }
    return STATUS_DONE;
}

static int await_end(const struct target *target)
{
    if (flock(target->pid_file, LOCK_SH) < 0)
        return report(STATUS_FAILED,
                      "the daemon is stopping, but %s/pid cannot be read to see it end",
                      target->path);

    /* A daemon takes its own socket with it. */
    if (faccessat(target->folder, "socket", F_OK, 0) == 0)
        report(STATUS_DONE,
               "the daemon has stopped, but a service manager made its socket, and will start "
               "another for the next client; to prevent that, stop emberqd.socket");
    flock(target->pid_file, LOCK_UN);
    return STATUS_DONE;
}

static int stop_daemon(struct target target)
{
    bool did_all = false;

    target.folder = open(target.path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    int status = reach_daemon(&target);

    if (!status) {
        status = ask_to_stop(&target, &did_all);
        if (status <= 0)
            status = status == NO_DAEMON ? confirm_end(&target) : await_end(&target);
        fclose(target.connection);
    }
    if (target.pid_file >= 0)
        close(target.pid_file);
    if (target.folder >= 0)
        close(target.folder);
    return status || did_all ? status : remove_leftovers(&target);
}

/* The system's daemon is everybody's, so it has to be named. */
static int stop_run(const struct settings *settings)
{
    const char *named = folder_named(settings->library.dir);
    struct target target = {.removes = GIVEN(settings, REMOVE)};
    struct folder candidates[FOLDER_CANDIDATES];
    const char *paths[FOLDER_CANDIDATES] = {named};
    int count = named != NULL;

    folder_candidates(candidates);
    for (int i = 0; !named && i < FOLDER_CANDIDATES; i++)
        if (candidates[i].personal && !folder_distrust(candidates[i].path))
            paths[count++] = candidates[i].path;
    for (int i = 0; i < count; i++) {
        target.path = paths[i];

        int status = stop_daemon(target);

        if (status != NO_DAEMON)
            return status;
    }
    for (int i = 0; i < count; i++) {
        target.path = paths[i];
        if (remove_leftovers(&target))
            return STATUS_FAILED;
    }

    const char *freed = target.removes ? ", and no queue is left" : "";

    if (named)
        return report(STATUS_DONE, "no daemon runs in %s%s", named, freed);
    return report(STATUS_DONE, "no daemon of yours runs%s; name any other with --dir", freed);
}

const struct command stop_command = {
    .name = "stop",
    .usage = "[--remove]",
    .summary = "stop your daemon",
    .details =
        "Returns once the daemon has gone, and succeeds if none runs. The queues stay for the\n"
        "next one, unless --remove is given, which also frees those that an earlier one left.\n"
        "Only a daemon's owner or root may stop it, and the system's has to be named.\n",
    .examples = "  emberq stop\n"
                "  emberq stop --remove --dir /dev/shm/myjob\n",
    .options = WITH(REMOVE),
    .run = stop_run,
};
