#include "listener.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/folder.h"
#include "log.h"

/* Anybody who can reach the socket may ask; each queue has its own access. */
int listener_open(const char *path)
{
    int fd = folder_bind(path);

    if (fd < 0 || listen(fd, SOMAXCONN) == 0)
        return fd;

    int error = -errno;

    close(fd);
    return error;
}

/* To replace a socket of systemd's would cut its service off. */
bool listener_clear(const char *path, int folder)
{
    for (int tries = 1; folder_has_listener(path); tries++) {
        if (tries == FOLDER_TRIES) {
            log_line(LOG_ERR,
                     "something else, such as systemd's emberqd.socket, already listens in %s; use "
                     "that, or choose another folder with --dir",
                     path);
            return false;
        }
        poll(NULL, 0, FOLDER_RETRY_MS);
    }
    folder_remove_socket(folder);
    return true;
}

static int socket_option(int fd, int option)
{
    int value = 0;

    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

/* No other kind of socket says who a client is, or carries descriptors. */
bool listener_check_passed(int fd)
{
    if (socket_option(fd, SO_DOMAIN) == AF_UNIX && socket_option(fd, SO_TYPE) == SOCK_STREAM &&
        socket_option(fd, SO_ACCEPTCONN))
        return true;
    log_line(LOG_ERR, "the socket that was passed in is no listening Unix stream socket; give its "
                      "unit ListenStream=DIR/socket and Accept=no");
    return false;
}
