#include "server.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include "chore.h"
#include "connection.h"
#include "log.h"
#include "service.h"

/* Polling the seats' locks is what finds a death for certain. */
#define SWEEP_MS 500

/*
 * Inotify reports the last close of a description, so a client's end is usually known at once. The
 * report comes just before the lock drops, which is why it is followed by several looks.
 */
#define QUICK_SWEEP_MS 2
#define QUICK_SWEEPS 3

/* It also reports the loss of the socket or the pid file, which leaves little to look for. */
#define SWEEPS_PER_HOME_LOOK 8

#define ACCEPTS_PER_TURN 16

struct server {
    uv_loop_t loop;
    struct home *home;
    uint32_t sweeps;
    struct connections connections;
    uv_poll_t listener;
    uv_poll_t files;
    uv_timer_t sweep;
    uv_timer_t quick_sweep;
    uv_timer_t watchdog;
    uv_signal_t signals[2];
    int files_fd;
};

static void on_connection(uv_poll_t *poll, int status, int events)
{
    struct server *server = poll->loop->data;

    (void)status, (void)events;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int socket = accept4(server->home->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (socket >= 0) {
            connections_add(&server->connections, socket);
            continue;
        }
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            /* Until the next sweep, or the loop would spin. */
            log_line(LOG_WARNING, "cannot accept a connection: %s", strerror(errno));
            uv_poll_stop(poll);
        }
        return;
    }
}

/* Returns false if the queues are no longer this daemon's to touch. */
static bool tend_home(struct server *server)
{
    enum home_state state = home_look(server->home);

    if (state == HOME_LOST) {
        uv_timer_stop(&server->sweep);
        uv_timer_stop(&server->quick_sweep);
        uv_stop(&server->loop);
    } else if (state == HOME_BROKEN &&
               home_has_settled(server->home, store_lost_bytes(server->connections.store))) {
        uv_poll_stop(&server->listener);
        home_mend(server->home);
        uv_poll_start(&server->listener, UV_READABLE, on_connection);
    } else if (state == HOME_BROKEN) {
        uv_timer_again(&server->sweep); /* or the next look could be just too early */
    }
    return state != HOME_LOST;
}

static void on_quick_sweep(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;

    if (!store_sweep(server->connections.store, true))
        uv_timer_stop(timer);
}

static void sweep_soon(struct server *server)
{
    if (!uv_is_active((uv_handle_t *)&server->quick_sweep))
        uv_timer_start(&server->quick_sweep, on_quick_sweep, 1, QUICK_SWEEP_MS);
}

static void on_sweep(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    bool is_watched = uv_is_active((uv_handle_t *)&server->files) && !server->home->mend_at;

    if ((!is_watched || ++server->sweeps % SWEEPS_PER_HOME_LOOK == 0) && !tend_home(server))
        return;
    if (store_sweep(server->connections.store, false))
        sweep_soon(server);
    connections_sweep(&server->connections);
    if (!uv_is_active((uv_handle_t *)&server->listener))
        uv_poll_start(&server->listener, UV_READABLE, on_connection);
}

static void suspect(struct server *server, const char *file)
{
    char name[NAME_MAX_LENGTH + 1];
    struct queue *queue = store_name_of(file, QUEUE_SUFFIX, name)
                              ? store_find(server->connections.store, name)
                              : NULL;

    if (!queue || !queue->mapping)
        return;
    queue->suspicion = QUICK_SWEEPS;
    sweep_soon(server);
}

static void on_file_event(uv_poll_t *poll, int status, int events)
{
    struct server *server = poll->loop->data;
    _Alignas(struct inotify_event) char buffer[4096];
    ssize_t length = read(server->files_fd, buffer, sizeof buffer);

    (void)status, (void)events;
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const struct inotify_event *)(buffer + at);
        const char *file = event->len ? event->name : "";

        if (event->mask & IN_CLOSE_WRITE)
            suspect(server, file);
        else if ((!*file || !strcmp(file, "socket") || !strcmp(file, "pid")) && !tend_home(server))
            return;
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static void watch_files(struct server *server)
{
    server->files_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (server->files_fd < 0 ||
        inotify_add_watch(server->files_fd, server->connections.store->path,
                          IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF) < 0 ||
        uv_poll_init(&server->loop, &server->files, server->files_fd) < 0) {
        log_line(LOG_INFO, "no inotify, so a death may go unseen for %d ms", SWEEP_MS);
        return;
    }
    uv_poll_start(&server->files, UV_READABLE, on_file_event);
}

static void on_next_step(uv_async_t *async)
{
    struct server *server = async->loop->data;

    chores_finish();
    connections_resume(&server->connections);
}

static void ask_for_next_step(void *async)
{
    uv_async_send(async);
}

static void on_watchdog(uv_timer_t *timer)
{
    (void)timer;
    service_notify("WATCHDOG=1");
}

static void on_signal(uv_signal_t *signal, int number)
{
    log_line(LOG_INFO, "stopping on %s; the queues stay", number == SIGINT ? "SIGINT" : "SIGTERM");
    uv_stop(signal->loop);
}

static int server_start(struct server *server)
{
    uv_loop_t *loop = &server->loop;
    uint64_t watchdog_ms = service_watchdog_ms();
    int error = uv_poll_init(loop, &server->listener, server->home->listener);

    for (int i = 0; !error && i < 2; i++) {
        error = uv_signal_init(loop, &server->signals[i]);
        if (!error)
            error = uv_signal_start(&server->signals[i], on_signal, i ? SIGINT : SIGTERM);
    }
    if (!error)
        error = uv_async_init(loop, &server->connections.next_step, on_next_step);
    if (error)
        return error;
    uv_timer_init(loop, &server->sweep);
    uv_timer_init(loop, &server->quick_sweep);
    uv_timer_init(loop, &server->watchdog);
    uv_timer_start(&server->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    if (watchdog_ms)
        uv_timer_start(&server->watchdog, on_watchdog, watchdog_ms, watchdog_ms);
    watch_files(server);
    store_sweep(server->connections.store, false); /* last, as it may take any descriptors left */
    chores_report_to(ask_for_next_step, &server->connections.next_step);
    return uv_poll_start(&server->listener, UV_READABLE, on_connection);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

int server_run(struct store *store, struct home *home, void (*ready)(void *context), void *context)
{
    struct server server = {.home = home, .files_fd = -1};
    int error = uv_loop_init(&server.loop);

    if (error)
        return error;
    server.loop.data = &server;
    server.connections = (struct connections){.loop = &server.loop, .store = store};
    error = server_start(&server);
    if (!error) {
        ready(context);
        uv_run(&server.loop, UV_RUN_DEFAULT);
        service_notify("STOPPING=1");
    }
    connections_close(&server.connections);
    chores_report_to(NULL, NULL);
    uv_walk(&server.loop, close_handle, NULL);
    uv_run(&server.loop, UV_RUN_DEFAULT);
    uv_loop_close(&server.loop);
    if (server.files_fd >= 0)
        close(server.files_fd);
    return error;
}
