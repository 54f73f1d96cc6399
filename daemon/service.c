#include "service.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/units.h"

#define FIRST_PASSED_FD 3

static uint64_t number_from(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    uint64_t value;

    return text && units_parse_count(text, &value) ? value : otherwise;
}

int service_listener(void)
{
    if (number_from("LISTEN_PID", 0) != (uint64_t)getpid() || !number_from("LISTEN_FDS", 0))
        return -1;
    fcntl(FIRST_PASSED_FD, F_SETFL, O_NONBLOCK);
    return FIRST_PASSED_FD;
}

void service_notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;

    if (!length || length >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0';

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return;
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
           offsetof(struct sockaddr_un, sun_path) + length);
    close(fd);
}

uint64_t service_watchdog_ms(void)
{
    uint64_t own = getpid();
    uint64_t microseconds =
        number_from("WATCHDOG_PID", own) == own ? number_from("WATCHDOG_USEC", 0) : 0;

    return (microseconds + 2999) / 3000;
}
