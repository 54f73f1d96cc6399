/*
 * Preloaded into the daemon, to stand in for systems that are not at hand. The environment decides:
 *
 *   STAND_IN_SLOW=FILE   while that file exists, no thread but the first gets to close or unmap
 *   STAND_IN_GVISOR=1    SO_PEERCRED describes the caller, and there is no SO_PEERGROUPS
 *   STAND_IN_NO_PUNCH=1  holes cannot be punched
 *   STAND_IN_TURNS=FILE  each turn of the loop appends its page faults and punched bytes
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static long punched;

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

int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout,
                const sigset_t *ss)
{
    static long faults;
    const char *name = getenv("STAND_IN_TURNS");
    FILE *file = name ? fopen(name, "ae") : NULL;
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    if (file) {
        fprintf(file, "%ld %ld\n", faults ? usage.ru_minflt - faults : 0, punched);
        fclose(file);
    }
    faults = usage.ru_minflt;
    punched = 0;
    return (int)syscall(SYS_epoll_pwait, epfd, events, maxevents, timeout, ss, 8);
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    return epoll_pwait(epfd, events, maxevents, timeout, NULL);
}

int fallocate(int fd, int mode, off_t offset, off_t len)
{
    if (mode & FALLOC_FL_PUNCH_HOLE && getenv("STAND_IN_NO_PUNCH")) {
        errno = EOPNOTSUPP;
        return -1;
    }

    struct stat before = {0};
    struct stat after = {0};

    fstat(fd, &before);

    int result = (int)syscall(SYS_fallocate, fd, mode, offset, len);

    if (!result && mode & FALLOC_FL_PUNCH_HOLE && fstat(fd, &after) == 0)
        punched += (before.st_blocks - after.st_blocks) * 512;
    return result;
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
