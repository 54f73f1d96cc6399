/*
 * Preloaded into the daemon, to stand in for systems that are not at hand. The environment decides:
 *
 *   STAND_IN_SLOW=FILE   while that file exists, no thread but the first gets to close or unmap
 */
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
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

int munmap(void *addr, size_t len)
{
    dawdle();
    return (int)syscall(SYS_munmap, addr, len);
}
