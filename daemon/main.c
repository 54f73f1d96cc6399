/* emberqd: its command line, and going into the background. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <emberq/emberq.h>

#include "common/units.h"
#include "home.h"
#include "log.h"
#include "server.h"
#include "service.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: emberqd [OPTION...]\n"
    "\n"
    "Owns emberq's queues, and recovers them when a client dies. Messages never pass through it.\n"
    "\n"
    "  --dir DIR               the folder for the socket and the queues; default: $EMBERQ_DIR,\n"
    "                          else /run/user/UID/emberq, else /dev/shm/emberq-UID\n"
    "  --background            detach, and return once the daemon is ready\n"
    "  --max-memory SIZE       for all queues together; default: half of the machine's\n"
    "  --max-user-memory SIZE  for each user's queues; default: half of that, and no limit of\n"
    "                          their own for root and the daemon's user\n"
    "  --max-queues N          default: 16384\n"
    "  --max-connections N     for each user at once; default: 1024\n"
    "  --quiet                 log only warnings and errors\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  emberqd --background\n"
    "  emberqd --dir /dev/shm/myjob --max-memory 2G\n"
    "  emberq stop --dir /dev/shm/myjob     # the queues stay for the next daemon\n";

struct daemon {
    const char *dir;
    struct limits limits;
    bool background;
    bool quiet;
    int parent; /* a pipe to the process that waits for readiness, or -1 */
    struct home home;
    struct store store;
};

static _Noreturn void misuse(const char *problem, const char *word)
{
    log_line(LOG_ERR, "%s '%s'; see emberqd --help", problem, word);
    exit(EXIT_USAGE);
}

static _Noreturn void print_and_exit(const char *text)
{
    if (fputs(text, stdout) >= 0 && fflush(stdout) == 0)
        exit(EXIT_SUCCESS);
    log_line(LOG_ERR, "cannot write to stdout: %s", strerror(errno));
    exit(EXIT_FAILURE);
}

static uint64_t size_argument(void)
{
    uint64_t size;

    if (!units_parse_size(optarg, &size) || !size)
        misuse("expected a size such as 512M or 2G, not", optarg);
    return size;
}

static uint64_t count_argument(void)
{
    uint64_t count;

    if (!units_parse_count(optarg, &count) || !count)
        misuse("expected a number above 0, not", optarg);
    return count;
}

static void read_options(struct daemon *daemon, int argc, char **argv)
{
    static const struct option options[] = {
        {"dir", required_argument, NULL, 'd'},
        {"background", no_argument, NULL, 'b'},
        {"max-memory", required_argument, NULL, 'm'},
        {"max-user-memory", required_argument, NULL, 'u'},
        {"max-queues", required_argument, NULL, 'n'},
        {"max-connections", required_argument, NULL, 'c'},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {NULL, 0, NULL, 0},
    };

    for (int option, at = optind; (option = getopt_long(argc, argv, "+:h", options, NULL)) >= 0;
         at = optind) {
        switch (option) {
        case 'd':
            if (!*optarg)
                misuse("a folder is needed after", argv[at]);
            daemon->dir = optarg;
            break;
        case 'b':
            daemon->background = true;
            break;
        case 'm':
            daemon->limits.memory = size_argument();
            break;
        case 'u':
            daemon->limits.user_memory = size_argument();
            break;
        case 'n':
            daemon->limits.queues = count_argument();
            break;
        case 'c':
            daemon->limits.connections = count_argument();
            break;
        case 'q':
            daemon->quiet = true;
            break;
        case 'h':
            print_and_exit(usage);
        case 'v':
            print_and_exit("emberqd " EMBERQ_VERSION "\n");
        default:
            misuse(option == ':' ? "a value is needed after" : "unknown option", argv[at]);
        }
    }
    if (optind < argc)
        misuse("unexpected argument", argv[optind]);
}

/* Or the daemon would keep its caller's locks held and pipes open for good. */
static void close_inherited_files(int listener)
{
    DIR *listing = opendir("/proc/self/fd");

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (fd > STDERR_FILENO && fd != listener && fd != dirfd(listing))
            close(fd);
    }
    closedir(listing);
}

/* Returns in the child. The parent stays until that is ready or has failed. */
static void detach(struct daemon *daemon)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    char ready;

    if (child < 0) {
        log_line(LOG_ERR, "cannot go into the background: %s", strerror(errno));
        exit(EXIT_FAILURE);
    }
    close(ends[child ? 1 : 0]);
    if (child)
        _exit(read(ends[0], &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    daemon->parent = ends[1];
    setsid();
}

/* Whoever started the daemon may wait for a pipe or a terminal to close; a log file can stay. */
static void release_parent(struct daemon *daemon)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct stat status;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != STDERR_FILENO || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
            dup2(null, fd);
    close(null);
    if (chdir("/") < 0 || write(daemon->parent, "", 1) < 0)
        log_line(LOG_WARNING, "cannot report readiness: %s", strerror(errno));
    close(daemon->parent);
}

static void on_ready(void *context)
{
    struct daemon *daemon = context;

    home_announce(&daemon->home);
    service_notify("READY=1");
    if (daemon->background)
        release_parent(daemon);
    log_line(LOG_INFO, "version " EMBERQ_VERSION " serves %s, with %zu queue%s", daemon->home.path,
             daemon->store.count, daemon->store.count == 1 ? "" : "s");
}

static void prepare_process(void)
{
    struct rlimit files;

    /* Or a queue's file could become stderr. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static bool serve(struct daemon *daemon)
{
    struct home *home = &daemon->home;
    int error = store_open(&daemon->store, home->path, home->folder, &daemon->limits);

    if (!error)
        error = server_run(&daemon->store, home, on_ready, daemon);
    if (error)
        log_line(LOG_ERR, "cannot serve %s: %s", home->path, strerror(-error));
    store_close(&daemon->store);
    return !error;
}

int main(int argc, char **argv)
{
    struct daemon daemon = {
        .limits = {.memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2,
                   .queues = 16384,
                   .connections = 1024},
    };
    int listener = service_listener();

    read_options(&daemon, argc, argv);
    prepare_process();
    log_init(daemon.quiet);
    if (daemon.background) {
        close_inherited_files(listener);
        detach(&daemon);
    }

    bool served = home_open(&daemon.home, daemon.dir, listener) && serve(&daemon);

    home_close(&daemon.home);
    return served ? EXIT_SUCCESS : EXIT_FAILURE;
}
