#include "top/view.h"

#include "cli/report.h"
#include "describe.h"

#define CHROME_LINES 4   /* the title, a gap, the headings and the footer */
#define FIXED_COLUMNS 51 /* all but the name, the bar and the sparklines */
#define WIDEST_BAR 20
#define CALLS_COLUMNS 6

/* The widths of what stretches. A bar or a sparkline comes with a gap of its own. */
struct widths {
    int name, bar, spark;
    bool shows_calls;
};

static int clamp(int value, int low, int high)
{
    return value > high ? (high > low ? high : low) : (value < low ? low : value);
}

static int with_gap(int width)
{
    return width ? width + 1 : 0;
}

static struct widths share_width(const struct view *view, int width)
{
    bool shows_calls = has_call_queue(view->queues);
    int spare = width - FIXED_COLUMNS - shows_calls * CALLS_COLUMNS;
    int longest = 5;

    for (int i = 0; i < view->count; i++)
        longest = clamp((int)strlen(view->rows[i].queue->name), longest, 64);

    struct widths widths = {.name = clamp(spare - 15, clamp(longest, 5, 12), longest),
                            .shows_calls = shows_calls};

    spare -= widths.name;
    if (spare >= 20)
        widths.bar = clamp(spare / 4 - 1, 0, WIDEST_BAR);
    if (spare >= 8)
        widths.spark = clamp((spare - with_gap(widths.bar)) / 2 - 1, 0, HISTORY);
    return widths;
}

/* A long name loses its middle, since related queues differ at the end: "x.dead", "x-2". */
static void draw_name(struct screen *screen, const char *name, int width)
{
    int length = (int)strlen(name);
    int tail = (width - 1) / 2;

    if (length <= width)
        screen_print(screen, BOLD, "%-*s", width, name);
    else
        screen_print(screen, BOLD, "%.*s~%s", width - 1 - tail, name, name + length - tail);
}

static void draw_fill(struct screen *screen, const emberq_stats *queue, int width)
{
    int percent = (int)queue->fill;
    int filled = (percent * width + 99) / 100;
    enum style style = percent < 70 || queue->kind == EMBERQ_KIND_LOG ? GREEN
                       : percent < 90                                 ? YELLOW
                                                                      : RED;

    screen_print(screen, PLAIN, " %3d%%%s", percent, width ? " " : "");
    for (int i = 0; i < width; i++) {
        if (i < filled)
            screen_print(screen, style, "%s", screen->unicode ? "█" : "#");
        else
            screen_print(screen, FAINT, "%s", screen->unicode ? "·" : ".");
    }
}

static double latest(const struct trend *trend)
{
    return trend->rates[HISTORY - 1];
}

static double peak(const struct trend *trend, int width)
{
    double most = 0;

    for (int i = HISTORY - width; i < HISTORY; i++)
        most = trend->rates[i] > most ? trend->rates[i] : most;
    return most;
}

static void draw_trend(struct screen *screen, const struct trend *trend, int width, double scale)
{
    static const char *const levels[2][8] = {
        {"_", ".", "-", "~", "=", "+", "*", "#"},
        {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    };

    screen_print(screen, PLAIN, " %5s%s", describe_amount(latest(trend)).text, width ? " " : "");
    for (int i = HISTORY - width; i < HISTORY; i++) {
        double rate = trend->rates[i];
        int level = rate > 0 ? clamp((int)(rate / scale * 7 + 0.5), 1, 7) : 0;

        screen_print(screen, level ? CYAN : FAINT, "%s", levels[screen->unicode][level]);
    }
}

static int row_lines(const struct row *row)
{
    const emberq_stats *queue = row->queue;

    return 1 +
           (describe_fault(queue) || find_lasting_blocker(queue) || find_lasting_full_port(queue));
}

static void draw_trouble(struct screen *screen, const emberq_stats *queue)
{
    const emberq_client *blocker = find_lasting_blocker(queue);

    if (describe_fault(queue))
        screen_print(screen, RED, "  %s: %s", describe_state(queue), describe_fault(queue));
    else if (blocker)
        screen_print(screen, RED, "  held up: %s", describe_blocker(blocker).text);
    else
        screen_print(screen, RED, "  full: %s", describe_full_port(find_full_port(queue)).text);
    screen_end_line(screen);
}

static void draw_row(struct screen *screen, const struct row *row, struct widths widths)
{
    const emberq_stats *queue = row->queue;
    struct census census = count_clients(queue);
    double in = peak(&row->in, widths.spark), out = peak(&row->out, widths.spark);

    draw_name(screen, queue->name, widths.name);
    screen_print(screen, describe_fault(queue) ? RED : (queue->sealed ? YELLOW : PLAIN), " %-7s",
                 describe_state(queue));
    draw_fill(screen, queue, widths.bar);
    screen_print(screen, PLAIN, " %5s %5s", describe_amount((double)queue->messages).text,
                 describe_amount((double)queue->held).text);
    if (widths.shows_calls)
        screen_print(screen, PLAIN, " %5s",
                     queue->kind == EMBERQ_KIND_CALLS ? describe_amount((double)queue->calls).text
                                                      : "-");

    /* One scale for both, so that a consumer that falls behind shows. */
    draw_trend(screen, &row->in, widths.spark, in > out ? in : out);
    draw_trend(screen, &row->out, widths.spark, in > out ? in : out);
    screen_print(screen, PLAIN, " %4u %4u %3u", census.producers, census.consumers, census.ports);
    screen_end_line(screen);
    if (row_lines(row) > 1)
        draw_trouble(screen, queue);
}

static void draw_title(const struct view *view, struct screen *screen)
{
    double in = 0, out = 0, waiting = 0;

    for (int i = 0; i < view->count; i++) {
        in += latest(&view->rows[i].in);
        out += latest(&view->rows[i].out);
        waiting += (double)view->rows[i].queue->messages;
    }
    screen_print(screen, BOLD, "emberq");
    screen_print(screen, PLAIN, "  %d queue%s, %s waiting, %s/s in, %s/s out", view->count,
                 plural((unsigned)view->count), describe_amount(waiting).text,
                 describe_amount(in).text, describe_amount(out).text);
    screen_end_line(screen);
    screen_print(screen, RED, "%.*s", (int)strcspn(view->trouble.text, ";"), view->trouble.text);
    screen_end_line(screen);
}

/* An error's remedy follows its semicolon, and needs more room than the title has. */
static void draw_remedy(struct screen *screen, const char *trouble)
{
    const char *remedy = strchr(trouble, ';');

    if (remedy)
        screen_print(screen, PLAIN, "%s", remedy + strspn(remedy, "; "));
}

static void draw_headings(struct screen *screen, struct widths widths)
{
    screen_print(screen, FAINT,
                 "%-*s STATE   FILL%*s  MSGS  HELD%s  IN/s%*s OUT/s%*s PROD CONS GPU", widths.name,
                 "QUEUE", with_gap(widths.bar), "", widths.shows_calls ? " CALLS" : "",
                 with_gap(widths.spark), "", with_gap(widths.spark), "");
    screen_end_line(screen);
}

/* The first row of the last screenful. */
static int last_page(const struct view *view, int lines)
{
    int first = view->count;

    while (first > 0 && (lines -= row_lines(&view->rows[first - 1])) >= 0)
        first--;
    return first;
}

void view_draw(struct view *view, struct screen *screen)
{
    screen_begin(screen);

    struct widths widths = share_width(view, screen->width);
    int next = view->first = clamp(view->first, 0, last_page(view, screen->height - CHROME_LINES));

    draw_title(view, screen);
    draw_headings(screen, widths);
    while (next < view->count && screen->row + row_lines(&view->rows[next]) < screen->height)
        draw_row(screen, &view->rows[next++], widths);
    if (view->trouble.text[0])
        draw_remedy(screen, view->trouble.text);
    else if (!view->count)
        screen_print(screen, PLAIN, "No queues yet. 'emberq push NAME MESSAGE' makes one.");
    while (screen->row < screen->height - 1)
        screen_end_line(screen);
    screen_print(screen, FAINT, "q quits");
    if (view->first || next < view->count)
        screen_print(screen, FAINT, ", arrows scroll (%d-%d of %d)", view->first + 1, next,
                     view->count);
    screen_flush(screen);
}
