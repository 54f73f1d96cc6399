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

int framing_choose(struct settings *settings)
{
    struct problem problem;

    if (GIVEN(settings, NUL))
        settings->framing.format = FORMAT_NUL;
    if (!settings->layout)
        return STATUS_DONE;
    if (!description_or_source_read(&given, settings->layout, &problem))
        return report(STATUS_USAGE, "--struct: %s", problem.text);
    return use_layout(&settings->framing, &given, GIVEN(settings, CSV));
}

void framing_free(void)
{
    layout_free(&given);
}

int framing_adopt(struct session *session)
{
    const struct settings *settings = session->settings;
    const char *type = session->opening.record_type;
    struct problem problem;

    if (!type || settings->given & (WITH(FORMAT) | WITH(JOB_FORMAT) | WITH(NUL)))
        return STATUS_DONE;
    if (!description_read(&session->layout, type, &problem))
        return report(STATUS_FAILED, "cannot use the record type of '%s': %s", session->name,
                      problem.text);
    return use_layout(&session->framing, &session->layout, GIVEN(settings, CSV));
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
