#include "log/print.h"

#include <errno.h>

#include "cli/output.h"
#include "cli/report.h"
#include "clock.h"
#include "log/render.h"

/* Each line that waits to be printed begins with one of these. */
#define A_LINE 'l'
#define AN_EVENT 'e' /* in JSON */
#define A_NOTE 'n'

struct printer {
    const struct log_style *style;
    struct buffer waiting;
    size_t start; /* of what is still wanted */
    uint64_t lines;
};

static size_t first_size(const struct printer *printer)
{
    const char *first = printer->waiting.data + printer->start;

    return (size_t)((char *)memchr(first, '\n', printer->waiting.size - printer->start) - first) +
           1;
}

static void add(struct printer *printer, const emberq_log_record *record)
{
    const struct log_style *style = printer->style;
    bool is_line = record->event == EMBERQ_LOG_LINE;

    if (record->event == EMBERQ_LOG_ENDED && !style->tells_of_ends)
        return;
    buffer_add_char(&printer->waiting, (char)(is_line          ? A_LINE
                                              : style->is_json ? AN_EVENT
                                                               : A_NOTE));
    (style->is_json ? render_json : is_line ? render_line : render_note)(&printer->waiting, record);
    printer->lines += is_line;
}

/* Drops the oldest lines, with what was said before them. */
static void keep_last(struct printer *printer)
{
    struct buffer *waiting = &printer->waiting;

    for (; printer->lines > printer->style->last; printer->start += first_size(printer))
        printer->lines -= waiting->data[printer->start] == A_LINE;
    if (printer->start > waiting->size / 2) {
        waiting->size -= printer->start;
        memmove(waiting->data, waiting->data + printer->start, waiting->size);
        printer->start = 0;
    }
}

static bool print_waiting(struct printer *printer)
{
    bool is_taken = true;

    for (size_t size; is_taken && printer->start < printer->waiting.size; printer->start += size) {
        const char *first = printer->waiting.data + printer->start;

        size = first_size(printer);
        is_taken = *first == A_NOTE ? !output_flush() : output_add(first + 1, size - 1);
        if (is_taken && *first == A_NOTE)
            report(STATUS_DONE, "%.*s", (int)size - 2, first + 1);
    }
    printer->start = printer->waiting.size = 0;
    return is_taken;
}

/* Goes through the log once, after a wait of up to `timeout` for its first record. */
static int print_round(struct printer *printer, emberq_log_reader *reader, int64_t timeout,
                       bool holds_back)
{
    const emberq_log_record *record;
    int result;

    for (; (result = emberq_log_read(reader, &record, timeout)) == 0; timeout = 0) {
        add(printer, record);
        if (printer->waiting.failed)
            return -ENOMEM;
        if (holds_back)
            keep_last(printer);
        else if (!print_waiting(printer))
            return 0;
    }
    return print_waiting(printer) && !output_flush() ? result : 0;
}

/* It waits in slices, to notice when nobody reads its output any more. */
static int follow(struct printer *printer, emberq_log_reader *reader)
{
    int64_t timeout = printer->style->timeout;

    for (int64_t waited = 0; !output_probe();) {
        bool is_last = timeout >= 0 && timeout - waited <= SECOND;
        int result = print_round(printer, reader, is_last ? timeout - waited + 1 : SECOND, false);

        if (result != -EAGAIN && (result != -ETIMEDOUT || is_last))
            return result;
        waited = result == -EAGAIN ? 0 : waited + SECOND;
    }
    return 0;
}

int log_print(emberq_log_reader *reader, const struct log_style *style)
{
    struct printer printer = {.style = style};
    int result = print_round(&printer, reader, 0, style->last != UINT64_MAX);

    if (result == -EAGAIN)
        result = follow(&printer, reader);
    buffer_free(&printer.waiting);
    return result;
}
