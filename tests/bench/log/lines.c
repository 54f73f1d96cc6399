/*
 * log-lines log|plain|json COUNT: a solver's lines. They go to the log that $EMBERQ_LOG names, or
 * by fprintf to stdout, as `emberq log` would print them.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <emberq/log.h>

#define LINE "step %d residual %g"

static double residual(int step)
{
    return 1.0 / (step + 1);
}

static int log_lines(int count)
{
    emberq_port *port;

    if (emberq_log_open(&port, NULL, NULL) < 0) {
        fprintf(stderr, "log-lines: %s\n", emberq_error());
        return 1;
    }
    for (int step = 0; step < count; step++)
        EMBERQ_LOG(emberq_port_gpu(port), LINE, step, residual(step));
    emberq_port_close(port);
    return 0;
}

/* The time is made up, since a reader has no clock to read either. */
static int print_lines(int count, int is_json)
{
    static char buffer[64 << 10];
    int pid = getpid();

    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    for (int step = 0; step < count; step++)
        if (is_json)
            fprintf(stdout,
                    "{\"event\":\"line\",\"run\":%d,\"pid\":%d,\"command\":\"%s\",\"time\":%d.%06d,"
                    "\"block\":null,\"thread\":%d,\"file\":\"%s\",\"line\":%d,\"text\":\"" LINE
                    "\"}\n",
                    1, pid, "log-lines", step / 1000000, step % 1000000, pid, "lines.c", __LINE__,
                    step, residual(step));
        else
            fprintf(stdout, "%d.%06d host thread %d  %s:%d  " LINE "\n", step / 1000000,
                    step % 1000000, pid, "lines.c", __LINE__, step, residual(step));
    return fflush(stdout) != 0;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: log-lines log|plain|json COUNT\n", stderr);
        return 2;
    }

    int count = (int)strtol(argv[2], NULL, 10);

    return strcmp(argv[1], "log") == 0 ? log_lines(count)
                                       : print_lines(count, strcmp(argv[1], "json") == 0);
}
