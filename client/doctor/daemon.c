/* The checks that ask the daemon: itself, its limits and its queues. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cli/member.h"
#include "cli/report.h"
#include "common/folder.h"
#include "common/units.h"
#include "common/wire.h"
#include "describe.h"
#include "doctor/doctor.h"

#define MANY_INBOXES 160

static uint64_t number_in(const cJSON *object, const char *key)
{
    double value = cJSON_GetNumberValue(member_of(object, key));

    return value >= 0 && value < 0x1p64 ? (uint64_t)value : 0;
}

/* Each key names both what is in use and its limit. */
static const struct {
    const char *key, *what, *option;
    bool is_size;
} limits[] = {
    {"memory", "memory", "--max-memory", true},
    {"user_memory", "your memory", "--max-user-memory", true},
    {"queues", "queues", "--max-queues", false},
};

static uint64_t room_in_folder(const struct doctor *doctor)
{
    struct statvfs space;

    if (doctor->has_socket_only || statvfs(doctor->folder, &space) < 0 || !space.f_blocks)
        return UINT64_MAX;
    return (uint64_t)space.f_bavail * space.f_frsize;
}

static void check_limits(struct doctor *doctor, const cJSON *info)
{
    uint64_t room = room_in_folder(doctor);

    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        uint64_t used = number_in(info, limits[i].key);
        uint64_t limit = number_in(member_of(info, "limits"), limits[i].key);
        uint64_t left = limit > used ? limit - used : 0;
        bool tight = left <= limit / 10 || (limits[i].is_size && left < DEFAULT_QUEUE_BYTES);
        enum verdict verdict = tight ? VERDICT_WARN : VERDICT_OK;

        /* check_folder() warns if that is little. */
        if (limits[i].is_size && !tight && room < left)
            find(doctor, VERDICT_NOTE, "%s: %s in use, and the folder has room for %s more",
                 limits[i].what, units_size(used).text, units_size(room).text);
        else if (limits[i].is_size)
            find(doctor, verdict, "%s: %s of %s in use", limits[i].what, units_size(used).text,
                 units_size(limit).text);
        else
            find(doctor, verdict, "%s: %" PRIu64 " of %" PRIu64 " in use", limits[i].what, used,
                 limit);
        if (tight)
            prescribe("delete queues, or restart emberqd with a higher %s", limits[i].option);
    }
}

static void find_no_daemon(struct doctor *doctor, int result)
{
    const char *named = folder_named(doctor->settings->library.dir);
    struct folder usual = folder_default();

    snprintf(doctor->folder, sizeof doctor->folder, "%s", named ? named : usual.path);
    doctor->uid = geteuid();
    find(doctor, VERDICT_FAIL, "%s", emberq_error());
    if (result == -ECONNREFUSED)
        prescribe("emberq run -- COMMAND, or emberqd --background%s%s", named ? " --dir " : "",
                  named ? named : "");
    else if (result == -ETIMEDOUT)
        prescribe("if it is stopped: kill -CONT $(cat %s/pid); else kill it and start another, "
                  "which keeps the queues",
                  doctor->folder);
    else
        prescribe("name a folder that you may use, with --dir or $EMBERQ_DIR");
}

/* The folder that the library has reached, by the same rule. */
static void locate_folder(struct doctor *doctor)
{
    const char *path = folder_named(doctor->settings->library.dir);
    struct folder candidates[FOLDER_CANDIDATES];

    folder_candidates(candidates);
    for (int i = 0; !path; i++)
        if (i == FOLDER_CANDIDATES - 1 ||
            (!folder_distrust(candidates[i].path) && folder_has_listener(candidates[i].path)))
            path = candidates[i].path;
    snprintf(doctor->folder, sizeof doctor->folder, "%s", path);
}

/* In a container, the daemon's own words for its folder and its user may mean something else. */
static void compare_views(struct doctor *doctor, const cJSON *info)
{
    struct stat here, there, pid_file;
    char path[PATH_MAX + 4];

    snprintf(path, sizeof path, "%s/pid", doctor->folder);
    doctor->has_socket_only = stat(path, &pid_file) < 0;
    doctor->uid = doctor->has_socket_only ? (uid_t)number_in(info, "uid") : pid_file.st_uid;
    doctor->is_mounted = stat(doctor->folder, &here) < 0 ||
                         stat(member_text(info, "dir"), &there) < 0 ||
                         here.st_dev != there.st_dev || here.st_ino != there.st_ino;
}

void check_daemon(struct doctor *doctor)
{
    char *reply = NULL;

    notice_await_daemon();

    int result = emberq_control(&reply, "{\"request\":\"info\"}", &doctor->settings->library);

    notice_clear();
    if (result < 0) {
        find_no_daemon(doctor, result);
        return;
    }

    cJSON *info = cJSON_Parse(reply);
    const char *version = member_text(info, "version");

    doctor->answered = true;
    locate_folder(doctor);
    compare_views(doctor, info);
    find(doctor, VERDICT_OK, "emberqd %s, pid %" PRIu64 ", serves %s%s%s", version,
         number_in(info, "pid"), member_text(info, "dir"),
         doctor->is_mounted ? ", which is reached here as " : "",
         doctor->is_mounted ? doctor->folder : "");
    if (strcmp(version, emberq_version()) != 0) {
        find(doctor, VERDICT_WARN, "this command is version %s", emberq_version());
        prescribe("restart emberqd from the same installation; the queues stay");
    }
    check_limits(doctor, info);
    cJSON_Delete(info);
    free(reply);
}

/* Returns whether it found anything wrong. */
static bool check_queue(struct doctor *doctor, const emberq_stats *queue)
{
    const emberq_client *blocker = find_lasting_blocker(queue);
    bool consumed = false;

    for (const emberq_client *client = queue->clients; client; client = client->next)
        consumed |= (client->role & EMBERQ_POP) != 0;

    const emberq_client *full = consumed ? find_lasting_full_port(queue) : find_full_port(queue);

    if (queue->damage) {
        find(doctor, VERDICT_FAIL, "'%s' is damaged: %s", queue->name, queue->damage);
        prescribe("emberq create %s --fresh%s", queue->name, describe_kind_option(queue->kind));
    } else if (queue->refusal) {
        find(doctor, VERDICT_FAIL, "'%s' is refused: %s", queue->name, queue->refusal);
        prescribe("see to that; its messages are kept meanwhile");
    } else if (blocker) {
        find(doctor, VERDICT_WARN, "'%s' is held up: %s", queue->name,
             describe_blocker(blocker).text);
        prescribe("let that process go on, or kill it; %s",
                  blocker->gpu && blocker->role & EMBERQ_PUSH
                      ? "what its other waves pushed is then delivered"
                      : "what it holds comes back");
    } else if (queue->calls && !consumed) {
        find(doctor, VERDICT_WARN, "'%s' has %" PRIu64 " call%s in flight and no server",
             queue->name, queue->calls, plural(queue->calls));
        prescribe("start one: emberq work %s --reply -- COMMAND", queue->name);
    } else if (queue->inboxes >= MANY_INBOXES) {
        find(doctor, VERDICT_WARN, "'%s' has %" PRIu64 " inboxes, and room for %u", queue->name,
             queue->inboxes, INBOXES_MAX);
        prescribe("call from fewer handles at once, or spread them over several queues");
    } else if (full) {
        find(doctor, VERDICT_WARN, "'%s' is %u%% full%s: %s", queue->name, queue->fill,
             consumed ? "" : " and has no consumer", describe_full_port(full).text);
        prescribe("%s, or drop the messages: emberq purge %s",
                  consumed ? "see why its consumers do not pop" : "start one", queue->name);
    } else if (!consumed && queue->fill > 90 && queue->kind != EMBERQ_KIND_LOG) {
        find(doctor, VERDICT_WARN, "'%s' is %u%% full and has no consumer", queue->name,
             queue->fill);
        prescribe("start one, or drop the messages: emberq purge %s", queue->name);
    } else {
        if (queue->kind == EMBERQ_KIND_CALLS)
            find(doctor, VERDICT_OK, "'%s' takes calls, and has %" PRIu64 " in flight and %s",
                 queue->name, queue->calls, consumed ? "a server" : "no server yet");
        return false;
    }
    return true;
}

void check_queues(struct doctor *doctor)
{
    emberq_stats *queues;
    unsigned sound = 0;

    if (!doctor->answered)
        return;
    if (emberq_list(&queues, &doctor->settings->library) < 0) {
        find(doctor, VERDICT_FAIL, "%s", emberq_error());
        prescribe("look at the daemon's log");
        return;
    }
    for (const emberq_stats *queue = queues; queue; queue = queue->next)
        sound += !check_queue(doctor, queue);
    if (sound || !queues)
        find(doctor, VERDICT_OK, "%u queue%s in good order", sound, plural(sound));
    emberq_stats_free(queues);
}
