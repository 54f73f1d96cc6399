#include "cli/dead_letters.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/report.h"

static int look_up(emberq_stats **stats, const struct settings *settings)
{
    int result = emberq_stat(stats, settings->dead_letter, &settings->library);

    return result == -ENOENT ? 0 : result;
}

static int check_name(const struct settings *settings)
{
    emberq_stats *stats = NULL;
    int status = ASK_DAEMON(look_up(&stats, settings));

    if (stats && stats->kind == EMBERQ_KIND_CALLS)
        status = report(STATUS_FAILED, "--dead-letter names '%s', a call queue; choose a plain one",
                        stats->name);
    emberq_stats_free(stats);
    return status;
}

int dead_letters_init(struct dead_letters *dead, const struct settings *settings,
                      const char *source, const char *suffix)
{
    *dead = (struct dead_letters){.source = source, .dir = settings->library.dir};
    if (settings->dead_letter) {
        snprintf(dead->name, sizeof dead->name, "%s", settings->dead_letter);
        if (!strcmp(dead->name, source))
            return report(STATUS_USAGE, "--dead-letter names the queue itself; choose another");
        return check_name(settings);
    }
    if (suffix)
        snprintf(dead->name, sizeof dead->name, "%s%s", source, suffix);
    if (strlen(dead->name) <= NAME_MAX_LENGTH)
        return STATUS_DONE;
    return report(STATUS_USAGE, "'%s' is too long for a queue's name; give --dead-letter",
                  dead->name);
}

int dead_letters_set_type(struct dead_letters *dead, const char *record_type)
{
    emberq_options options = {.size = sizeof options, .dir = dead->dir};
    emberq_stats *stats = NULL;
    bool differs = record_type && emberq_stat(&stats, dead->name, &options) == 0 &&
                   stats->record_type && strcmp(stats->record_type, record_type) != 0;

    emberq_stats_free(stats);
    dead->record_type = record_type;
    if (!differs)
        return STATUS_DONE;
    return report(STATUS_FAILED,
                  "'%s' has another record type than '%s'; delete it, or give --dead-letter",
                  dead->name, dead->source);
}

static int dead_letters_open(emberq **queue, const struct dead_letters *dead, size_t largest)
{
    emberq_options options = {.size = sizeof options, .dir = dead->dir, .role = EMBERQ_PUSH};
    emberq_stats *model;
    char group[16];
    int error = emberq_stat(&model, dead->source, &options);

    if (error)
        return error;
    snprintf(group, sizeof group, "%" PRIu32, model->gid);
    options.group = group;
    options.mode = model->mode;
    options.max_message = largest > model->max_message ? largest : model->max_message;
    options.ring_size = largest > model->max_message ? 0 : model->ring_size;
    options.record_type = dead->record_type;
    if (dead->record_type)
        options.max_message = 0;
    emberq_stats_free(model);
    error = emberq_open(queue, dead->name, &options);
    if (error != -EACCES)
        return error;

    /* Only a member may give a queue a group. This user's own gets no more than everybody has. */
    options.group = NULL;
    options.mode = options.mode & S_IWOTH ? 0666 : 0600;
    return emberq_open(queue, dead->name, &options);
}

/* No handle is kept, so that the queue can be deleted or replaced at any time. */
int dead_letters_push(const struct dead_letters *dead, emberq_slice message, size_t largest)
{
    emberq *queue = NULL;
    int error = dead_letters_open(&queue, dead, largest);

    if (!error)
        error = emberq_push(queue, message.data, message.size, 0);
    emberq_close(queue);
    return error;
}
