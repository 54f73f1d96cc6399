#include "bridge/dead_letters.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "report.h"

int dead_letters_init(struct dead_letters *dead, const struct plan *plan)
{
    emberq_options options = {.size = sizeof options, .dir = plan->dir};
    emberq_stats *stats = NULL;

    *dead = (struct dead_letters){.plan = plan};
    if (!plan->dead_letter) {
        if (plan->outward)
            snprintf(dead->name, sizeof dead->name, "%s.dead", plan->queue);
        if (strlen(dead->name) <= QUEUE_NAME_MAX)
            return STATUS_DONE;
        return report(STATUS_USAGE, "'%s' is too long for a queue's name; give --dead-letter",
                      dead->name);
    }
    snprintf(dead->name, sizeof dead->name, "%s", plan->dead_letter);

    int error = emberq_stat(&stats, plan->dead_letter, &options);

    emberq_stats_free(stats);
    return error == -ENOENT ? STATUS_DONE : report_result(error);
}

static int dead_letters_open(emberq **queue, const struct dead_letters *dead, size_t largest)
{
    emberq_options options = {.size = sizeof options, .dir = dead->plan->dir, .role = EMBERQ_PUSH};
    emberq_stats *model;
    char group[16];
    int error = emberq_stat(&model, dead->plan->queue, &options);

    if (error)
        return error;
    snprintf(group, sizeof group, "%" PRIu32, model->gid);
    options.group = group;
    options.mode = model->mode;
    options.max_message = largest > model->max_message ? largest : model->max_message;
    options.ring_size = largest > model->max_message ? 0 : model->ring_size;
    emberq_stats_free(model);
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
