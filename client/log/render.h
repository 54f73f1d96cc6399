/* A log's records as text. Whatever bytes a record has, none that a terminal obeys comes out. */
#pragma once

#include <emberq/emberq.h>

#include "format/buffer.h"

/* Each adds one line, with its end. */
void render_line(struct buffer *buffer, const emberq_log_record *record);
void render_json(struct buffer *buffer, const emberq_log_record *record);

/* In words, for any record that is no line. */
void render_note(struct buffer *buffer, const emberq_log_record *record);
