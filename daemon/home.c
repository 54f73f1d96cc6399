#include "home.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "log.h"
#include "util/folder.h"

/* A daemon that was killed a moment ago may not have let go yet. */
#define LOCK_TRIES 50
#define LOCK_RETRY_MS 10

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

    if (!make_folders(path, named ? 0711 : 0700))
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

static bool refuse_second_daemon(const struct home *home, int pid_file)
{
    char pid[16] = "";

    if (pread(pid_file, pid, sizeof pid - 1, 0) <= 0)
        strcpy(pid, "unknown");
    log_line(LOG_ERR,
             "another emberqd (pid %.*s) already serves %s; stop it, or choose another folder with "
             "--dir",
             (int)strcspn(pid, "\n"), pid, home->path);
    return false;
}

/* Nobody else may read the file, since a reader could hold the lock. */
static bool lock_pid_file(struct home *home)
{
    for (int tries = 1;; tries++) {
        int fd = openat(home->folder, "pid", O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        struct stat status;

        if (fd < 0)
            return complain("write in", home->path);

        /* With no name left, it is the file of a daemon that has just ended. */
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink) {
            home->pid_file = fd;
            return ftruncate(fd, 0) == 0 || complain("write in", home->path);
        }
        if (tries == LOCK_TRIES)
            refuse_second_daemon(home, fd);
        close(fd);
        if (tries == LOCK_TRIES)
            return false;
        poll(NULL, 0, LOCK_RETRY_MS);
    }
}

static bool somebody_listens(const struct sockaddr_un *address)
{
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listens = probe >= 0 && connect(probe, (struct sockaddr *)address, sizeof *address) == 0;

    if (probe >= 0)
        close(probe);
    return listens;
}

/* A dead daemon's socket is replaced. To replace one of systemd's would cut its service off. */
static bool clear_socket(const struct home *home, const struct sockaddr_un *address)
{
    for (int tries = 1; somebody_listens(address); tries++) {
        if (tries == LOCK_TRIES) {
            log_line(LOG_ERR,
                     "something else, such as systemd's emberqd.socket, already listens in %s; use "
                     "that, or choose another folder with --dir",
                     home->path);
            return false;
        }
        poll(NULL, 0, LOCK_RETRY_MS);
    }
    unlinkat(home->folder, "socket", 0);
    return true;
}

static bool bind_socket(struct home *home, const struct sockaddr_un *address)
{
    home->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    home->owns_socket = home->listener >= 0 &&
                        bind(home->listener, (struct sockaddr *)address, sizeof *address) == 0;
    return (home->owns_socket && listen(home->listener, SOMAXCONN) == 0) ||
           complain("listen in", home->path);
}

/* Anybody who can reach the socket may ask; each queue has its own access. */
static bool listen_in_folder(struct home *home)
{
    struct sockaddr_un address;
    int keep;

    errno = -folder_socket_address(home->path, &address, &keep);
    if (errno)
        return complain("listen in", home->path);

    bool listening = clear_socket(home, &address) && bind_socket(home, &address);

    if (keep >= 0)
        close(keep);
    return listening;
}

static int socket_option(int fd, int option)
{
    int value = 0;

    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

/* No other kind of socket says who a client is, or carries descriptors. */
static bool check_passed_socket(int fd)
{
    if (socket_option(fd, SO_DOMAIN) == AF_UNIX && socket_option(fd, SO_TYPE) == SOCK_STREAM &&
        socket_option(fd, SO_ACCEPTCONN))
        return true;
    log_line(LOG_ERR, "the socket that was passed in is no listening Unix stream socket; give its "
                      "unit ListenStream=DIR/socket and Accept=no");
    return false;
}

bool home_open(struct home *home, const char *given, int listener)
{
    struct statfs system;

    *home = (struct home){.folder = -1, .pid_file = -1, .listener = listener};

    /* Every mode is spelled out where the file is made. */
    umask(0);
    if (!enter_folder(home, given) || !lock_pid_file(home))
        return false;
    if (fstatfs(home->folder, &system) == 0 && system.f_type != TMPFS_MAGIC)
        log_line(LOG_WARNING,
                 "%s is not on tmpfs: queues there are written to disk, and GPUs may refuse them",
                 home->path);
    return listener >= 0 ? check_passed_socket(listener) : listen_in_folder(home);
}

void home_announce(struct home *home)
{
    dprintf(home->pid_file, "%d\n", getpid());
}

void home_close(struct home *home)
{
    if (home->owns_socket)
        unlinkat(home->folder, "socket", 0);
    if (home->pid_file >= 0)
        unlinkat(home->folder, "pid", 0);

    const int files[] = {home->listener, home->folder, home->pid_file};

    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        if (files[i] >= 0)
            close(files[i]);
    free(home->path);
}
