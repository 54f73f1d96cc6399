#include "cli/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <unistd.h>

static emberq *_Atomic interruptible;
static atomic_uint ticks;
static volatile sig_atomic_t stops, last_stop, stop_unseen, suspend_pending;
static volatile sig_atomic_t ticks_wanted, timer_armed;

/* One shot at a time, so that an idle command is left asleep. */
static void arm_timer(void)
{
    timer_armed = true;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = SIGNALS_TICK_MS * 1000L}, NULL);
}

static void on_tick(int signal)
{
    (void)signal;
    ticks++;
    timer_armed = false;
    if (ticks_wanted || stop_unseen || suspend_pending)
        arm_timer();
}

static void on_request(int signal)
{
    int saved = errno;
    emberq *queue = interruptible;

    if (signal == SIGTSTP) {
        suspend_pending = true;
    } else {
        last_stop = signal;
        stops++;
        stop_unseen = true;
    }
    if (queue)
        emberq_interrupt(queue);
    if (!timer_armed)
        arm_timer();
    errno = saved;
}

static void on_nothing(int signal)
{
    (void)signal;
}

/* Without SA_RESTART. Returns whether the signal was being ignored. */
static bool handle(int signal, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler}, old;

    sigfillset(&action.sa_mask);
    return sigaction(signal, &action, &old) == 0 && old.sa_handler == SIG_IGN;
}

bool signals_is_ignored(int signal)
{
    struct sigaction action;

    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool signals_is_pending(int signal)
{
    sigset_t pending;

    return sigpending(&pending) == 0 && sigismember(&pending, signal);
}

sigset_t signals_only(int signal)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static void unblock(int signal)
{
    sigset_t set = signals_only(signal);

    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

void signals_disarm(int signal)
{
    handle(signal, on_nothing);
}

void signals_catch(emberq *queue)
{
    static const int requests[] = {SIGINT, SIGTERM, SIGHUP, SIGTSTP};

    interruptible = queue;
    handle(SIGALRM, on_tick);
    unblock(SIGALRM);
    signals_disarm(SIGPIPE);
    signals_disarm(SIGXFSZ);

    /* What nohup or a shell's & ignores stays ignored. */
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        if (handle(requests[i], on_request))
            handle(requests[i], SIG_IGN);
}

void signals_forget_queue(void)
{
    interruptible = NULL;
}

int signals_stops(void)
{
    stop_unseen = false;
    return stops;
}

int signals_checkpoint(void)
{
    if (suspend_pending) {
        suspend_pending = false;
        handle(SIGTSTP, SIG_DFL);
        raise(SIGTSTP);
        handle(SIGTSTP, on_request);
    }
    return signals_stops();
}

void signals_die_of(int signal)
{
    handle(signal, SIG_DFL);
    unblock(signal);
    raise(signal);
    _exit(128 + signal); /* pid 1 cannot signal itself */
}

void signals_die(void)
{
    signals_die_of(last_stop);
}

unsigned signals_tick(bool on)
{
    ticks_wanted = on;
    if (on && !timer_armed)
        arm_timer();
    return ticks;
}
