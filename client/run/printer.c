#include "run/printer.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/printable.h"
#include "cli/report.h"
#include "common/folder.h"
#include "log/print.h"
#include "program.h"

static pid_t fork_printer(int lifeline)
{
    pid_t printer = program_fork();

    if (printer != 0)
        return printer;
    close(lifeline);
    program_rename("run-printer");
    return 0;
}

void printer_say(int lifeline, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    struct printable words = printable_vformat(format, arguments);
    va_end(arguments);

    pid_t printer = fork_printer(lifeline);

    if (printer <= 0)
        report(STATUS_DONE, "%s", words.text);
    if (printer == 0)
        _exit(STATUS_DONE);
}

static _Noreturn void print_log(emberq_log_reader *reader)
{
    struct log_style style = {.name = RUN_LOG,
                              .expects_ends = true,
                              .hurry = PRINTER_HURRY,
                              .last = ALL_LINES,
                              .timeout = EMBERQ_FOREVER};

    dup2(STDERR_FILENO, STDOUT_FILENO);
    _exit(log_print(reader, &style));
}

bool printer_look(ino_t *printed, const char *folder, int64_t patience, int lifeline)
{
    emberq_options existing = {sizeof existing, folder, patience, .flags = EMBERQ_NO_CREATE};
    emberq_log_reader *reader;
    char path[PATH_MAX];
    struct stat file;

    snprintf(path, sizeof path, "%s/" RUN_LOG QUEUE_SUFFIX, folder);
    if (stat(path, &file) < 0 || file.st_ino == *printed)
        return true;

    int result = emberq_log_reader_open(&reader, RUN_LOG, true, &existing);

    if (result == -ECONNREFUSED || result == -ETIMEDOUT || result == -ENOENT)
        return false;
    *printed = file.st_ino;

    pid_t printer = result ? -1 : fork_printer(lifeline);

    if (printer == 0)
        print_log(reader);
    if (printer < 0)
        printer_say(lifeline, "cannot print the log: %s",
                    result ? emberq_error() : strerror(errno));
    emberq_log_reader_close(reader);
    return true;
}
