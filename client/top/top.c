/* emberq top: samples the daemon's list, and works rates out from the counts. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/report.h"
#include "clock.h"
#include "commands.h"
#include "top/view.h"

/* The first rates should not take a whole interval to appear. */
#define FIRST_INTERVAL (200 * MILLISECOND)

static void trend_extend(struct trend *trend, const struct trend *past, uint64_t before,
                         uint64_t now, double seconds)
{
    memcpy(trend->rates, past->rates + 1, (HISTORY - 1) * sizeof *trend->rates);

    /* The count of a queue that was replaced goes back. */
    trend->rates[HISTORY - 1] = now > before ? (double)(now - before) / seconds : 0;
}

static void row_continue(struct row *row, const struct view *past, double seconds)
{
    for (int i = 0; i < past->count; i++) {
        const struct row *old = &past->rows[i];

        if (strcmp(old->queue->name, row->queue->name) != 0)
            continue;
        trend_extend(&row->in, &old->in, old->queue->pushed, row->queue->pushed, seconds);
        trend_extend(&row->out, &old->out, old->queue->popped, row->queue->popped, seconds);
        return;
    }
}

static void view_free(struct view *view)
{
    emberq_stats_free(view->queues);
    free(view->rows);
}

/* Returns the library's result. A failure leaves an empty view that says why. */
static int view_sample(struct view *view, const emberq_options *options)
{
    struct view past = *view;
    size_t count = 0;

    *view = (struct view){.first = past.first};

    int result = emberq_list(&view->queues, options);

    view->sampled = monotonic_ns();
    if (result < 0) {
        view->queues = NULL;
        problem_set(&view->trouble, "%s", emberq_error());
    }
    for (const emberq_stats *queue = view->queues; queue; queue = queue->next)
        count++;
    view->rows = calloc(count + 1, sizeof *view->rows);
    for (const emberq_stats *queue = view->queues; queue && view->rows; queue = queue->next) {
        view->rows[view->count].queue = queue;
        row_continue(&view->rows[view->count++], &past,
                     (double)(view->sampled - past.sampled) / SECOND);
    }
    view_free(&past);
    return result;
}

static int scroll_distance(enum event event, const struct screen *screen)
{
    int page = screen->height / 2;

    return (event == EVENT_DOWN) - (event == EVENT_UP) +
           page * ((event == EVENT_PAGE_DOWN) - (event == EVENT_PAGE_UP));
}

static void watch(struct view *view, const struct settings *settings)
{
    emberq_options options = settings->library;
    int64_t due =
        clock_after(settings->interval < FIRST_INTERVAL ? settings->interval : FIRST_INTERVAL);
    struct screen screen;

    options.daemon_timeout_ns = SECOND; /* keys wait while the daemon does */
    screen_open(&screen);
    for (enum event event = EVENT_REDRAW; event != EVENT_QUIT; event = screen_await(&screen, due)) {
        if (event == EVENT_TIME) {
            view_sample(view, &options);
            due = clock_after(settings->interval);
        }
        view->first += scroll_distance(event, &screen);
        view_draw(view, &screen);
    }
    screen_close(&screen);
}

static int top_run(const struct settings *settings)
{
    const char *terminal = getenv("TERM");
    struct view view = {0};

    if (!isatty(STDOUT_FILENO) || (terminal && !strcmp(terminal, "dumb")))
        return report(STATUS_FAILED, "top needs a terminal; use 'emberq list' or 'emberq metrics'");

    int status = ASK_DAEMON(view_sample(&view, &settings->library));

    if (!status)
        watch(&view, settings);
    view_free(&view);
    return status;
}

const struct command top_command = {
    .name = "top",
    .usage = "[--interval TIME]",
    .summary = "watch every queue, live",
    .details = "Shows fill, messages waiting and held, rates in and out, producers, consumers and\n"
               "GPU ports, and calls in flight. q quits; the arrows scroll. Honours NO_COLOR.\n",
    .examples = "  emberq top\n"
                "  emberq top --interval 250ms\n",
    .options = WITH(INTERVAL),
    .run = top_run,
};
