/*
 * Preloaded into the daemon, to stand in for systems that are not at hand. The environment decides:
 *
 *   STAND_IN_SLOW=FILE   while that file exists, no thread but the first gets to close or unmap
 *   STAND_IN_GVISOR=1    SO_PEERCRED describes the caller, and there is no SO_PEERGROUPS
 */
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void dawdle(void)
{
    const char *file = getenv("STAND_IN_SLOW");

    while (file && syscall(SYS_gettid) != getpid() && access(file, F_OK) == 0)
        poll(NULL, 0, 1);
}

int close(int fd)
{
    dawdle();
    return (int)syscall(SYS_close, fd);
}

int getsockopt(int fd, int level, int optname, void *optval, socklen_t *optlen)
{
    bool is_gvisor = getenv("STAND_IN_GVISOR") && level == SOL_SOCKET;

    if (is_gvisor && optname == SO_PEERCRED) {
        *(struct ucred *)optval = (struct ucred){getpid(), geteuid(), getegid()};
        return 0;
    }
    if (is_gvisor && optname == SO_PEERGROUPS) {
        errno = ENOPROTOOPT;
        return -1;
    }
    return (int)syscall(SYS_getsockopt, fd, level, optname, optval, optlen);
}

int munmap(void *addr, size_t len)
{
    dawdle();
    return (int)syscall(SYS_munmap, addr, len);
}
