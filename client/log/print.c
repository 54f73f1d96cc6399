#include "log/print.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "clock.h"
#include "describe.h"
#include "log/render.h"

#define WRITE_SIZE ((size_t)64 * 1024)
#define LINES_IN_A_HURRY 20

/* What is held back for `last` is lines of text, each of which begins with one of these. */
#define A_LINE 'l'
#define AN_EVENT 'e' /* in JSON */
#define A_NOTE 'n'

struct printer {
    const struct log_style *style;
    struct buffer text; /* for stdout */
    int error;          /* of writing that, or of memory */

    uint64_t last; /* how many lines it keeps, while it holds them back; else ALL_LINES */
    bool is_hurried;
    uint64_t skipped; /* in that hurry */
    struct buffer held;
    size_t start; /* of what is still wanted */
    uint64_t held_lines;
};

static void flush(struct printer *printer)
{
    if (!printer->error)
        printer->error = printer->text.failed || printer->held.failed
                             ? -ENOMEM
                             : output_write(STDOUT_FILENO, printer->text.data, printer->text.size);
    printer->text.size = 0;
}

static size_t first_size(const struct printer *printer)
{
    const char *first = printer->held.data + printer->start;

    return (size_t)((char *)memchr(first, '\n', printer->held.size - printer->start) - first) + 1;
}

static void hold(struct printer *printer, const emberq_log_record *record)
{
    bool is_json = printer->style->is_json;
    bool is_line = record->event == EMBERQ_LOG_LINE;

    buffer_add_char(&printer->held, (char)(is_line ? A_LINE : is_json ? AN_EVENT : A_NOTE));
    (is_json ? render_json : is_line ? render_line : render_note)(&printer->held, record);
    printer->held_lines += is_line;
    if (printer->held.failed)
        flush(printer);
}

/* Drops the oldest lines, with what was said before them. */
static void keep_last(struct printer *printer)
{
    struct buffer *held = &printer->held;

    if (printer->is_hurried && printer->held_lines > printer->last)
        printer->skipped++;
    for (; !printer->error && printer->held_lines > printer->last;
         printer->start += first_size(printer))
        printer->held_lines -= held->data[printer->start] == A_LINE;
    if (printer->start > held->size / 2) {
        held->size -= printer->start;
        memmove(held->data, held->data + printer->start, held->size);
        printer->start = 0;
    }
}

static void print_held(struct printer *printer)
{
    if (printer->skipped)
        report(STATUS_DONE, "skipped %" PRIu64 " line%s, to get to the last", printer->skipped,
               plural(printer->skipped));
    for (size_t size; !printer->error && printer->start < printer->held.size;
         printer->start += size) {
        const char *first = printer->held.data + printer->start;

        size = first_size(printer);
        if (*first != A_NOTE)
            buffer_add(&printer->text, first + 1, size - 1);
        if (*first == A_NOTE || printer->text.size >= WRITE_SIZE)
            flush(printer);
        if (*first == A_NOTE && !printer->error)
            report(STATUS_DONE, "%.*s", (int)size - 2, first + 1);
    }
    printer->start = printer->held.size = printer->held_lines = printer->skipped = 0;
}

static void look_for_hurry(struct printer *printer)
{
    if (printer->style->hurry && signals_is_pending(printer->style->hurry)) {
        printer->is_hurried = true;
        printer->last = LINES_IN_A_HURRY;
    }
}

static void print(struct printer *printer, const emberq_log_record *record)
{
    if (printer->last != ALL_LINES || record->event != EMBERQ_LOG_LINE) {
        hold(printer, record);
        (printer->last != ALL_LINES ? keep_last : print_held)(printer);
        return;
    }
    (printer->style->is_json ? render_json : render_line)(&printer->text, record);
    if (printer->text.size >= WRITE_SIZE) {
        flush(printer);
        look_for_hurry(printer);
    }
}

/* Goes through the log once, after a wait of up to `timeout` for its first record. */
static int print_round(struct printer *printer, emberq_log_reader *reader, int64_t timeout)
{
    const emberq_log_record *record;
    int result = 0;

    for (; !printer->error && !(result = emberq_log_read(reader, &record, timeout)); timeout = 0)
        if (record->event != EMBERQ_LOG_ENDED || !printer->style->expects_ends)
            print(printer, record);

    /* A hurry is for the last lines of all, which a later round may have. */
    if (!printer->is_hurried || result != -EAGAIN) {
        print_held(printer);
        printer->last = ALL_LINES;
    }
    flush(printer);
    return printer->error ? 0 : result;
}

/* It waits in slices, to notice when nobody reads its output any more. */
static int follow(struct printer *printer, emberq_log_reader *reader)
{
    int64_t timeout = printer->style->timeout;

    for (int64_t waited = 0; !output_probe();) {
        bool is_last = timeout >= 0 && timeout - waited <= SECOND;
        int result = print_round(printer, reader, is_last ? timeout - waited + 1 : SECOND);

        if (result != -EAGAIN && (result != -ETIMEDOUT || is_last))
            return result;
        waited = result == -EAGAIN ? 0 : waited + SECOND;
    }
    return 0;
}

int log_print(emberq_log_reader *reader, const struct log_style *style)
{
    struct printer printer = {.style = style, .last = style->last};
    int result = print_round(&printer, reader, 0);

    if (result == -EAGAIN)
        result = follow(&printer, reader);
    buffer_free(&printer.text);
    buffer_free(&printer.held);
    if (printer.error)
        return report(STATUS_FAILED, "cannot print the log: %s", strerror(-printer.error));
    if (result == -ETIMEDOUT)
        return report(STATUS_TIMED_OUT, "timed out: '%s' had nothing new for %s", style->name,
                      describe_duration(style->timeout).text);
    return result == -EPIPE || (result == -EIDRM && style->expects_ends) ? STATUS_DONE
                                                                         : report_result(result);
}
