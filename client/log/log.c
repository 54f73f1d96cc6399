/* emberq log: it holds nothing, so any signal may end it at any time. */
#include "cli/report.h"
#include "commands.h"
#include "log/print.h"

static int log_run(const struct settings *settings)
{
    bool follows = GIVEN(settings, FOLLOW_LOG);
    emberq_options options = settings->library;
    emberq_log_reader *reader;

    options.flags |= follows ? 0 : EMBERQ_NO_CREATE;

    int status = ASK_DAEMON(emberq_log_reader_open(&reader, settings->queue, follows, &options));

    if (status)
        return status;

    struct log_style style = {
        .name = settings->queue,
        .is_json = GIVEN(settings, JSON),
        .last = GIVEN(settings, LAST) ? settings->count : ALL_LINES,
        .timeout = settings->timeout,
    };

    status = log_print(reader, &style);
    emberq_log_reader_close(reader);
    return status;
}

const struct command log_command = {
    .name = "log",
    .usage = "NAME [--follow] [--last N] [--json]",
    .summary = "print what kernels and programs have logged",
    .details = "Prints a line for each record that the log has kept, and takes nothing. It says\n"
               "on stderr how many it missed, and where a run ended or died. Programs write with\n"
               "EMBERQ_LOG, of <emberq/log.h>. --follow creates a log that is missing.\n",
    .examples = "  emberq log solver --last 20\n"
                "  emberq log solver --follow\n"
                "  emberq log solver --json | jq -r 'select(.block == 17) | .text'\n",
    .options = WITH(FOLLOW_LOG) | WITH(LAST) | WITH(JSON) | WITH(TIMEOUT) | WITH(NO_CREATE),
    .operands = ONE_QUEUE,
    .run = log_run,
};
