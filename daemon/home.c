#include "home.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/folder.h"
#include "listener.h"
#include "log.h"
#include "peer.h"

/*
 * A file that has gone may be the first that `rm -rf` took, which fails if it comes back. So the
 * daemon waits until no more have gone for a while, and longer for those that are slow to free.
 */
#define SETTLE_NS 400000000
#define SETTLE_NS_PER_BYTE 2
#define MEND_RETRY_NS 5000000000

static bool complain(const char *what, const char *path)
{
    log_line(LOG_ERR, "cannot %s %s: %s; choose another folder with --dir", what, path,
             strerror(errno));
    return false;
}

static bool make_folders(const char *path, mode_t mode)
{
    char *copy = strdup(path);

    for (char *slash = copy; slash && (slash = strchr(slash + 1, '/'));) {
        if (!slash[strspn(slash, "/")])
            break;
        *slash = '\0';
        mkdir(copy, 0755);
        *slash = '/';
    }
    free(copy);
    return mkdir(path, mode) == 0 || errno == EEXIST;
}

/* A named folder is meant to be shared: others may reach the socket, and list nothing. */
static bool enter_folder(struct home *home, const char *given)
{
    struct folder fallback = folder_default();
    const char *named = folder_named(given);
    const char *path = named ? named : fallback.path;

    if (!make_folders(path, named && !peers_are_assumed() ? 0711 : 0700))
        return complain("create", path);

    const char *wrong = named ? NULL : folder_distrust(path);

    if (wrong) {
        log_line(LOG_ERR, "refusing %s, which %s; remove it, or choose another folder with --dir",
                 path, wrong);
        return false;
    }
    home->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    home->path = home->folder < 0 ? NULL : realpath(path, NULL);
    return home->path || complain("open", path);
}

static bool refuse_second_daemon(const struct home *home)
{
    int fd = openat(home->folder, "pid", O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    char pid[16] = "";

    if (fd < 0 || read(fd, pid, sizeof pid - 1) <= 0)
        strcpy(pid, "unknown");
    if (fd >= 0)
        close(fd);
    log_line(LOG_ERR,
             "another emberqd (pid %.*s) already serves %s; end it with `emberq stop`, or choose "
             "another folder with --dir",
             (int)strcspn(pid, "\n"), pid, home->path);
    return false;
}

/* These two return 0 or a negative errno. */
static int take_pid_file(struct home *home, int tries)
{
    int fd = folder_lock(home->folder, tries);

    if (fd < 0)
        return fd;
    if (home->pid_file >= 0)
        close(home->pid_file);
    home->pid_file = fd;
    return ftruncate(fd, 0) < 0 ? -errno : 0;
}

static int make_socket(struct home *home)
{
    int fd = listener_open(home->path);

    if (fd < 0)
        return fd;
    if (home->listener < 0) {
        home->listener = fd;
    } else {
        dup3(fd, home->listener, O_CLOEXEC);
        close(fd);
    }
    home->owns_socket = true;
    return fstatat(home->folder, "socket", &home->socket, 0) < 0 ? -errno : 0;
}

/* systemd-tmpfiles ages nothing in a locked folder. While it is there itself, this fails. */
static void ward_off_ageing(const struct home *home)
{
    flock(home->folder, LOCK_SH | LOCK_NB);
}

bool home_open(struct home *home, const char *given, int listener)
{
    struct statfs system;

    *home = (struct home){.folder = -1, .pid_file = -1, .listener = listener};

    /* Every mode is spelled out where the file is made. */
    umask(0);
    if (!enter_folder(home, given))
        return false;
    if (peers_are_assumed() && !folder_is_private(home->folder)) {
        log_line(LOG_ERR, ASSUMED_PEERS_RULE, home->path);
        return false;
    }
    ward_off_ageing(home);
    errno = -take_pid_file(home, FOLDER_TRIES);
    if (errno)
        return errno == EBUSY ? refuse_second_daemon(home) : complain("write in", home->path);
    if (fstatfs(home->folder, &system) == 0 && system.f_type != TMPFS_MAGIC)
        log_line(LOG_WARNING,
                 "%s is not on tmpfs: queues there are written to disk, and GPUs may refuse them",
                 home->path);
    if (listener >= 0) {
        fstatat(home->folder, "socket", &home->socket, 0);
        return listener_check_passed(listener);
    }
    if (!listener_clear(home->path, home->folder))
        return false;
    errno = -make_socket(home);
    return !errno || complain("listen in", home->path);
}

void home_announce(struct home *home)
{
    dprintf(home->pid_file, "%d\n", getpid());
}

enum standing {
    OURS,
    MISSING,
    FOREIGN,
    UNKNOWN,
};

/* No other file can get the number of one that is still open or bound. */
static enum standing standing_of(const struct home *home, const char *name, const struct stat *ours)
{
    struct stat found;

    if (fstatat(home->folder, name, &found, 0) < 0)
        return errno == ENOENT || errno == ENOTDIR ? MISSING : UNKNOWN;
    return found.st_dev == ours->st_dev && found.st_ino == ours->st_ino ? OURS : FOREIGN;
}

static enum standing standing_of_open(const struct home *home, const char *name, int fd)
{
    struct stat ours;

    return fstat(fd, &ours) < 0 ? UNKNOWN : standing_of(home, name, &ours);
}

static bool has_gone(enum standing standing)
{
    return standing == MISSING || standing == FOREIGN;
}

enum home_state home_look(struct home *home)
{
    enum standing socket = standing_of(home, "socket", &home->socket);
    enum standing pid = standing_of_open(home, "pid", home->pid_file);

    if (has_gone(standing_of_open(home, home->path, home->folder))) {
        log_line(LOG_WARNING, "stopping, since %s has been deleted, moved or replaced", home->path);
        return HOME_LOST;
    }

    /* While the socket is this daemon's, a rival that has made a pid file gets no further. */
    if (socket == FOREIGN || (socket == MISSING && pid == FOREIGN)) {
        log_line(LOG_WARNING, "stopping, since something else has taken %s over", home->path);
        return HOME_LOST;
    }
    ward_off_ageing(home);
    if (has_gone(pid) || (socket == MISSING && home->socket.st_ino))
        return HOME_BROKEN;
    home->mend_at = 0;
    return HOME_WHOLE;
}

bool home_has_settled(struct home *home, uint64_t lost)
{
    if (!home->mend_at || lost != home->lost)
        home->mend_at = monotonic_ns() + SETTLE_NS + (int64_t)lost * SETTLE_NS_PER_BYTE;
    home->lost = lost;
    return monotonic_ns() >= home->mend_at;
}

static int mend_pid_file(struct home *home)
{
    int error = take_pid_file(home, 1);

    if (!error) {
        home_announce(home);
        log_line(LOG_WARNING, "%s/pid was deleted, and has been made again", home->path);
    }
    return error;
}

/* One made here would lack the mode that its unit asks for, and would start no next daemon. */
static int mend_socket(struct home *home)
{
    int error = home->owns_socket ? make_socket(home) : 0;

    if (!home->owns_socket) {
        log_line(LOG_ERR,
                 "%s/socket was deleted; restart the unit that made it, such as emberqd.socket",
                 home->path);
        home->socket = (struct stat){0};
    } else if (!error) {
        log_line(LOG_WARNING, "%s/socket was deleted, and has been made again", home->path);
    }
    return error;
}

void home_mend(struct home *home)
{
    int error = has_gone(standing_of_open(home, "pid", home->pid_file)) ? mend_pid_file(home) : 0;

    if (!error && home->socket.st_ino && standing_of(home, "socket", &home->socket) == MISSING)
        error = mend_socket(home);
    if (error && error != -EBUSY)
        log_line(LOG_ERR, "cannot make the socket or the pid file in %s again: %s", home->path,
                 strerror(-error));
    home->mend_at = error && error != -EBUSY ? monotonic_ns() + MEND_RETRY_NS : 0;
}

/* The pid file stays open: `emberq stop` takes the end of its lock for the end of the process. */
void home_close(struct home *home)
{
    if (home->owns_socket && standing_of(home, "socket", &home->socket) == OURS)
        unlinkat(home->folder, "socket", 0);
    if (standing_of_open(home, "pid", home->pid_file) == OURS)
        unlinkat(home->folder, "pid", 0);
    if (home->listener >= 0)
        close(home->listener);
    if (home->folder >= 0)
        close(home->folder);
    free(home->path);
}
