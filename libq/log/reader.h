/*
 * A reader's way through a whole log. It goes in rounds: each looks at the table, and then takes
 * the runs from the oldest, with one pass over each of their rings.
 */
#pragma once

#include <stdbool.h>

#include <emberq/emberq.h>

/* Owns `fd`, a log's file, after a success. NULL if memory runs out. */
emberq_log_reader *log_reader_new(int fd, bool follows);
void log_reader_free(emberq_log_reader *reader);

/*
 * Returns 0 with the round's next record, or else ends the round: with -EAGAIN if another may
 * follow, and with -EPIPE, -EIDRM, -EBADMSG or -ENOMEM if not.
 */
int log_reader_next(emberq_log_reader *reader, const emberq_log_record **record);
