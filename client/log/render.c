#include "log/render.h"

#include <inttypes.h>

#include "cli/report.h"
#include "format/json.h"
#include "format/number.h"
#include "format/utf8.h"

#define PUT(out, words) ((char *)mempcpy(out, words, sizeof(words) - 1))

/* For all but a record's texts. */
#define FIXED_ROOM 400

enum style {
    PLAIN,
    JSON
};

static char *put_hex(char *out, unsigned char byte)
{
    *out++ = "0123456789abcdef"[byte >> 4];
    *out++ = "0123456789abcdef"[byte & 15];
    return out;
}

/* `code` is a control character's. */
static char *put_control(char *out, unsigned char code, enum style style)
{
    if (code == '\n' || code == '\t' || code == '\r') {
        *out++ = '\\';
        *out++ = (char)(code == '\n' ? 'n' : code == '\t' ? 't' : 'r');
        return out;
    }
    return put_hex(style == JSON || code >= 0x80 ? PUT(out, "\\u00") : PUT(out, "\\x"), code);
}

/* Separators of lines, and the controls that turn text round. Gives the code's low byte, or 0. */
static unsigned char layout_control(const unsigned char *bytes)
{
    unsigned char low = (unsigned char)(bytes[1] << 6 | (bytes[2] & 0x3f));
    bool is_one = (low >= 0x28 && low <= 0x2e) || (low >= 0x66 && low <= 0x69);

    return bytes[0] == 0xe2 && bytes[1] < 0x82 && is_one ? low : 0;
}

static char *put_text(char *out, const char *text, size_t size, enum style style)
{
    const char *end = text + size;
    size_t plain = json_copy_plain(out, text, size);

    for (out += plain, text += plain; text < end;) {
        unsigned char byte = (unsigned char)*text;

        if (byte >= ' ' && byte < 0x7f) {
            if (style == JSON && (byte == '"' || byte == '\\'))
                *out++ = '\\';
            *out++ = *text++;
            continue;
        }

        size_t length = utf8_length(text, (size_t)(end - text));

        if (!length)
            out = style == JSON ? PUT(out, "\\ufffd") : put_hex(PUT(out, "\\x"), byte);
        else if (length == 1 || (byte == 0xc2 && (unsigned char)text[1] < 0xa0))
            out = put_control(out, (unsigned char)text[length - 1], style);
        else if (length == 3 && layout_control((const unsigned char *)text))
            out = put_hex(PUT(out, "\\u20"), layout_control((const unsigned char *)text));
        else
            out = mempcpy(out, text, length);
        text += length ? length : 1;
    }
    return out;
}

/* In seconds, to the microsecond. */
static char *put_time(char *out, uint64_t nanoseconds)
{
    char *point = number_put_unsigned(out, nanoseconds / 1000000000);

    out = number_put_unsigned(point, 1000000 + nanoseconds / 1000 % 1000000);
    *point = '.';
    return out;
}

static char *make_room(struct buffer *buffer, const emberq_log_record *record)
{
    return buffer_room(buffer, FIXED_ROOM + JSON_ROOM(strlen(record->command) +
                                                      strlen(record->file) + record->text_size));
}

static void end_line(struct buffer *buffer, char *out)
{
    *out++ = '\n';
    buffer->size = (size_t)(out - buffer->data);
}

void render_line(struct buffer *buffer, const emberq_log_record *record)
{
    char *out = make_room(buffer, record);

    if (!out)
        return;
    out = put_time(out, record->time_ns);
    if (record->runs > 1)
        out = number_put_signed(PUT(out, " pid "), record->pid);
    out = record->block < 0 ? PUT(out, " host")
                            : number_put_signed(PUT(out, " block "), record->block);
    out = number_put_unsigned(PUT(out, " thread "), record->thread);
    out = *record->file ? put_text(PUT(out, "  "), record->file, strlen(record->file), PLAIN)
                        : PUT(out, "  ?");
    out = number_put_unsigned(PUT(out, ":"), record->line);
    end_line(buffer, put_text(PUT(out, "  "), record->text, record->text_size, PLAIN));
}

static char *put_string(char *out, const char *text, size_t size)
{
    return PUT(put_text(PUT(out, "\""), text, size, JSON), "\"");
}

static char *put_line_members(char *out, const emberq_log_record *record)
{
    out = put_time(PUT(out, ",\"time\":"), record->time_ns);
    out = PUT(out, ",\"block\":");
    out = record->block < 0 ? PUT(out, "null") : number_put_signed(out, record->block);
    out = number_put_unsigned(PUT(out, ",\"thread\":"), record->thread);
    out = put_string(PUT(out, ",\"file\":"), record->file, strlen(record->file));
    out = number_put_unsigned(PUT(out, ",\"line\":"), record->line);
    return put_string(PUT(out, ",\"text\":"), record->text, record->text_size);
}

void render_json(struct buffer *buffer, const emberq_log_record *record)
{
    static const char *const events[] = {[EMBERQ_LOG_LINE] = "line",
                                         [EMBERQ_LOG_MISSED] = "missed",
                                         [EMBERQ_LOG_ENDED] = "ended",
                                         [EMBERQ_LOG_DIED] = "died"};
    char *out = make_room(buffer, record);

    if (!out)
        return;
    out = stpcpy(PUT(out, "{\"event\":\""), events[record->event]);
    out = number_put_unsigned(PUT(out, "\",\"run\":"), record->run);
    out = number_put_signed(PUT(out, ",\"pid\":"), record->pid);
    out = put_string(PUT(out, ",\"command\":"), record->command, strlen(record->command));
    if (record->event == EMBERQ_LOG_LINE)
        out = put_line_members(out, record);
    if (record->event == EMBERQ_LOG_MISSED)
        out = number_put_unsigned(PUT(out, ",\"count\":"), record->missed);
    end_line(buffer, PUT(out, "}"));
}

void render_note(struct buffer *buffer, const emberq_log_record *record)
{
    if (record->event == EMBERQ_LOG_MISSED)
        buffer_printf(buffer, "missed %" PRIu64 " line%s of ", record->missed,
                      plural(record->missed));
    if (record->run)
        buffer_printf(buffer, "pid %" PRId32 " (%s)", record->pid, record->command);
    else
        buffer_printf(buffer, "runs that the log has dropped");
    buffer_printf(buffer, "%s\n",
                  record->event == EMBERQ_LOG_ENDED  ? " ended its run"
                  : record->event == EMBERQ_LOG_DIED ? " died, or exited without closing the log"
                                                     : "");
}
