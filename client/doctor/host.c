/* The checks of the machine: the folder, what a logout does to it, and this process's limits. */
#include <errno.h>
#include <glob.h>
#include <linux/magic.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/folder.h"
#include "common/units.h"
#include "doctor/doctor.h"

#define FIRST_REGULAR_UID 1000
#define FEW_FILES 1024

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

/* The folder, or the nearest above it that exists, with links resolved. */
static void find_existing(const char *folder, char *existing)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s", folder);
    while (!realpath(*path ? path : ".", existing)) {
        char *slash = strrchr(path, '/');

        if (!*path || !strcmp(path, "/")) {
            memcpy(existing, "/", 2);
            return;
        }
        *(slash ? slash + (slash == path) : path) = '\0';
    }
}

static void check_space(struct doctor *doctor, const char *path)
{
    struct statfs system;

    if (statfs(path, &system) < 0)
        return;

    uint64_t left = system.f_bavail * (uint64_t)system.f_bsize;
    uint64_t total = system.f_blocks * (uint64_t)system.f_bsize;
    bool tight = total && (left < DEFAULT_QUEUE_BYTES || left < total / 10);

    if (system.f_type == TMPFS_MAGIC) {
        find(doctor, VERDICT_OK, "%s is on tmpfs", doctor->folder);
    } else {
        find(doctor, VERDICT_WARN,
             "%s is not on tmpfs: queues go to disk, and GPUs may refuse them", doctor->folder);
        prescribe("use a folder under /run or /dev/shm");
    }
    if (total)
        find(doctor, tight ? VERDICT_WARN : VERDICT_OK, "%s of %s is free", units_size(left).text,
             units_size(total).text);
    if (tight)
        prescribe(
            "delete queues, or enlarge it: mount -o remount,size=..., or docker's --shm-size");
}

static void check_owner(struct doctor *doctor, const char *existing)
{
    const char *folder = doctor->folder;
    const char *wrong = doctor->answered || folder_named(doctor->settings->library.dir)
                            ? NULL
                            : folder_distrust(folder);
    struct stat status;

    if (stat(folder, &status) < 0 && !wrong) {
        if (errno == ENOENT && access(existing, W_OK | X_OK) == 0) {
            find(doctor, VERDICT_NOTE, "it does not exist yet; emberqd creates it");
            return;
        }
        wrong = "cannot be created by you";
    } else if (!wrong && !S_ISDIR(status.st_mode)) {
        wrong = "is not a folder";
    }
    if (wrong) {
        find(doctor, VERDICT_FAIL, "%s %s", folder, wrong);
        prescribe("remove what is in the way, or choose another folder with $EMBERQ_DIR");
    } else if (status.st_uid != doctor->uid && status.st_uid != 0) {
        find(doctor, VERDICT_WARN, "it belongs to uid %u, and the daemon's uid is %u",
             status.st_uid, doctor->uid);
        prescribe("chown %u %s", doctor->uid, folder);
    } else if (status.st_mode & (S_IWGRP | S_IWOTH)) {
        find(doctor, VERDICT_WARN, "other users can write to it, and so replace its socket");
        prescribe("chmod go-w %s", folder);
    } else {
        find(doctor, VERDICT_OK, "only uid %u can write to it", status.st_uid);
    }
}

void check_folder(struct doctor *doctor)
{
    char existing[PATH_MAX];

    if (doctor->has_socket_only) {
        find(doctor, VERDICT_WARN, "%s has only the daemon's socket, which a restart replaces",
             doctor->folder);
        prescribe("mount or name the daemon's whole folder");
        return;
    }
    find_existing(doctor->folder, existing);
    check_space(doctor, existing);
    check_owner(doctor, existing);
}

static void read_remove_ipc(const char *path, bool *removes)
{
    FILE *file = fopen(path, "re");
    char line[256], value[8];

    if (!file)
        return;
    while (fgets(line, sizeof line, file))
        if (sscanf(line, " RemoveIPC = %7s", value) == 1)
            *removes = strchr("1yYtT", value[0]) || !strcasecmp(value, "on");
    fclose(file);
}

/* Drop-ins apply in the order of their names, and /etc has the last word on a name. */
static int compare_drop_ins(const void *left, const void *right)
{
    const char *one = *(char *const *)left, *other = *(char *const *)right;
    int order = strcmp(strrchr(one, '/'), strrchr(other, '/'));

    return order ? order : strcmp(other, one);
}

static bool logind_removes_ipc(void)
{
    bool removes = true;
    glob_t found = {0};

    read_remove_ipc("/usr/lib/systemd/logind.conf", &removes);
    read_remove_ipc("/etc/systemd/logind.conf", &removes);
    glob("/etc/systemd/logind.conf.d/*.conf", 0, NULL, &found);
    glob("/run/systemd/logind.conf.d/*.conf", GLOB_APPEND, NULL, &found);
    glob("/usr/lib/systemd/logind.conf.d/*.conf", GLOB_APPEND, NULL, &found);
    if (found.gl_pathc)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, compare_drop_ins);
    for (size_t i = 0; i < found.gl_pathc; i++)
        read_remove_ipc(found.gl_pathv[i], &removes);
    globfree(&found);
    return removes;
}

static bool lingers(const char *user)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "/var/lib/systemd/linger/%s", user);
    return access(path, F_OK) == 0;
}

void check_logout(struct doctor *doctor)
{
    const struct passwd *account = getpwuid(doctor->uid);
    const char *user = account ? account->pw_name : "USER";
    bool exposed = access("/run/systemd/seats", F_OK) == 0 && !lingers(user);
    char path[PATH_MAX];

    find_existing(doctor->folder, path);
    if (doctor->is_mounted || doctor->has_socket_only) {
        find(doctor, VERDICT_NOTE,
             "what a logout does to the folder can be seen only where the daemon runs");
    } else if (exposed && starts_with(path, "/run/user/")) {
        find(doctor, VERDICT_WARN, "logind removes the folder when %s logs out", user);
        prescribe("loginctl enable-linger %s", user);
    } else if (exposed && starts_with(path, "/dev/shm") && doctor->uid >= FIRST_REGULAR_UID &&
               logind_removes_ipc()) {
        find(doctor, VERDICT_WARN, "logind's RemoveIPC deletes the queues when %s logs out", user);
        prescribe("loginctl enable-linger %s, or set RemoveIPC=no in /etc/systemd/logind.conf",
                  user);
    } else {
        find(doctor, VERDICT_OK, "logind's RemoveIPC and its other clean-ups spare the folder");
    }
}

void check_process_limits(struct doctor *doctor)
{
    struct rlimit files, space, locked;

    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || getrlimit(RLIMIT_AS, &space) < 0 ||
        getrlimit(RLIMIT_MEMLOCK, &locked) < 0)
        return;
    find(doctor, files.rlim_cur < FEW_FILES ? VERDICT_WARN : VERDICT_OK,
         "%ju open files; each handle and each job needs a few", (uintmax_t)files.rlim_cur);
    if (files.rlim_cur < FEW_FILES)
        prescribe("ulimit -n %d", FEW_FILES);
    if (space.rlim_cur != RLIM_INFINITY) {
        find(doctor, VERDICT_WARN, "%s of address space, which each open queue counts against",
             units_size(space.rlim_cur).text);
        prescribe("ulimit -v unlimited");
    }
    if (locked.rlim_cur != RLIM_INFINITY)
        find(doctor, VERDICT_NOTE,
             "%s of locked memory; if a GPU port cannot register its ring, raise ulimit -l",
             units_size(locked.rlim_cur).text);
}
