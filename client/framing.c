#include "framing.h"

#include <errno.h>
#include <inttypes.h>

#include "cli/report.h"
#include "cstruct/description.h"
#include "format/columns.h"

static void print_warning(const char *text)
{
    report(STATUS_DONE, "%s", text);
}

static struct layout given;
static struct warnings warnings = {.print = print_warning};

static int use_layout(struct framing *framing, const struct layout *layout, bool is_csv)
{
    if (is_csv && columns_count(layout) > COLUMNS_MOST)
        return report(STATUS_USAGE,
                      "--csv: the struct has over %zu values, which is too many columns; leave "
                      "--csv out, or use --format framed",
                      COLUMNS_MOST);
    *framing = (struct framing){is_csv ? FORMAT_CSV : FORMAT_STRUCT, layout, &warnings};
    return STATUS_DONE;
}

static int use_source(struct framing *framing, const char *source, bool is_csv)
{
    struct problem problem;

    if (!source)
        return STATUS_DONE;
    if (!description_or_source_read(&given, source, &problem))
        return report(STATUS_USAGE, "--struct: %s", problem.text);
    return use_layout(framing, &given, is_csv);
}

int framing_choose(struct settings *settings)
{
    if (GIVEN(settings, NUL))
        settings->framing.format = FORMAT_NUL;
    return use_source(&settings->framing, settings->layout, GIVEN(settings, CSV));
}

void framing_free(void)
{
    layout_free(&given);
}

static int use_record_type(struct session *session, bool is_csv)
{
    const char *type = session->opening.record_type;
    struct problem problem;

    if (!type)
        return STATUS_DONE;
    if (!description_read(&session->layout, type, &problem))
        return report(STATUS_FAILED, "cannot use the record type of '%s': %s", session->name,
                      problem.text);
    return use_layout(&session->framing, &session->layout, is_csv);
}

int framing_adopt(struct session *session)
{
    const struct settings *settings = session->settings;

    if (settings->given & (WITH(FORMAT) | WITH(JOB_FORMAT) | WITH(NUL)))
        return STATUS_DONE;
    return use_record_type(session, GIVEN(settings, CSV));
}

static int refuse_csv(const struct settings *settings)
{
    return report(STATUS_USAGE, "--csv needs --struct, or '%s' to have a record type; add it",
                  settings->queue);
}

static bool is_missing(const struct settings *settings)
{
    emberq_stats *stats = NULL;
    int result = emberq_stat(&stats, settings->queue, &settings->library);

    emberq_stats_free(stats);
    return result == -ENOENT;
}

static int settle_framing(struct session *session)
{
    const struct settings *settings = session->settings;
    uint64_t size = session->opening.record_size;

    session->framing = settings->framing;
    if (!settings->layout && !size && GIVEN(settings, CSV))
        return refuse_csv(settings);
    if (!settings->layout)
        return framing_adopt(session);
    if (!size || size == given.size)
        return STATUS_DONE;
    return report(STATUS_FAILED,
                  "--struct has %zu byte%s, and the records of '%s' have %" PRIu64
                  "; leave it out to use the queue's own type",
                  given.size, plural(given.size), session->name, size);
}

int framing_open(struct session *session, const struct settings *settings, uint32_t role)
{
    /* A queue that this created would have no type, and be in the way of the one that has. */
    if (GIVEN(settings, CSV) && !settings->layout && is_missing(settings))
        return refuse_csv(settings);

    int status = session_open(session, settings, role);

    if (!status && (status = settle_framing(session)))
        session_close(session, status);
    return status;
}

static int settle_requests(struct session *session, bool needs_type)
{
    const struct settings *settings = session->settings;

    if (*settings->operands)
        return use_record_type(session, false);
    if (needs_type && !session->opening.record_type)
        return refuse_csv(settings);
    session->framing = settings->framing;
    return framing_adopt(session);
}

int framing_open_calls(struct session *session, const struct settings *settings,
                       struct framing *replies)
{
    bool needs_type = GIVEN(settings, CSV) && !settings->reply_layout;

    if (needs_type && *settings->operands)
        return report(STATUS_USAGE, "--csv needs --struct for the reply, or requests from stdin");
    if (needs_type && is_missing(settings))
        return refuse_csv(settings);
    *replies = settings->framing;

    int status = use_source(replies, settings->reply_layout, GIVEN(settings, CSV));

    if (!status)
        status = session_open(session, settings, EMBERQ_PUSH);
    if (!status && (status = settle_requests(session, needs_type)))
        session_close(session, status);
    return status;
}
