/* The calls that read a log. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "api/error.h"
#include "api/handle.h"
#include "common/clock.h"
#include "log/reader.h"

/* Nobody can wake a reader, so it polls. */
#define SHORTEST_NAP_NS 500000
#define LONGEST_NAP_NS 20000000

/* It keeps the file and gives the seat back, so there can be any number of readers. */
int emberq_log_reader_open(emberq_log_reader **reader, const char *name, int follow,
                           const emberq_options *options)
{
    emberq *log;

    if (!reader)
        return fail_plainly(-EINVAL, "emberq_log_reader_open needs a place for the reader");
    *reader = NULL;

    int error = handle_open(&log, name, options, EMBERQ_KIND_LOG);

    if (error)
        return error;

    int fd = fcntl(log->file.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    emberq_close(log);
    if (fd < 0)
        return fail_out_of_files();
    *reader = log_reader_new(fd, follow);
    if (!*reader)
        close(fd);
    return *reader ? 0 : fail_out_of_memory();
}

static int explain(int result)
{
    switch (result) {
    case -EAGAIN:
    case -ETIMEDOUT:
        return fail_plainly(result, "the log has nothing new");
    case -EPIPE:
        return fail_plainly(result, "all that the log had has been read");
    case -EIDRM:
        return fail_plainly(result, "the log was deleted or replaced; open it again");
    case -EBADMSG:
        return fail_plainly(result,
                            "the log is damaged; replace it with `emberq create --log --fresh`");
    default:
        return result ? fail_out_of_memory() : 0;
    }
}

static int await_record(emberq_log_reader *reader, const emberq_log_record **record,
                        int64_t timeout_ns)
{
    int64_t deadline = deadline_after(monotonic_ns(), timeout_ns);

    for (int64_t nap = SHORTEST_NAP_NS;; nap = (int64_t)lesser(2 * nap, LONGEST_NAP_NS)) {
        int result = log_reader_next(reader, record);
        int64_t now = monotonic_ns();

        if (result != -EAGAIN)
            return result;
        if (now >= deadline)
            return -ETIMEDOUT;
        nap_until((int64_t)lesser(now + nap, deadline));
    }
}

int emberq_log_read(emberq_log_reader *reader, const emberq_log_record **record, int64_t timeout_ns)
{
    if (!reader || !record)
        return fail_plainly(-EINVAL, "emberq_log_read needs a reader, and a place for the record");

    int result = log_reader_next(reader, record);

    return explain(result == -EAGAIN && timeout_ns ? await_record(reader, record, timeout_ns)
                                                   : result);
}

void emberq_log_reader_close(emberq_log_reader *reader)
{
    if (reader)
        log_reader_free(reader);
}
