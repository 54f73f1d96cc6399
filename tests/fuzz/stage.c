#include "fuzz/stage.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/control.h"
#include "fuzz/fuzz.h"
#include "log.h"

#define MARGIN ((size_t)1 << 20)

struct store stage_store;
static const char *path;
static int folder;
static bool is_running;
static uint64_t salts;

/* The linker sends calls to these instead; see build.mk. */
void *__real_mmap(void *address, size_t size, int access, int flags, int fd, off_t offset);
void *__wrap_mmap(void *address, size_t size, int access, int flags, int fd, off_t offset);
int __real_munmap(void *address, size_t size);
int __wrap_munmap(void *address, size_t size);
int __wrap_call_send(struct call *call, cJSON *request);
uint64_t __wrap_random_salt(void);
void __wrap_log_line(int priority, const char *format, ...);

void *__wrap_mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    char *span = __real_mmap(address, size + 2 * MARGIN, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (span == MAP_FAILED)
        return span;
    return __real_mmap(span + MARGIN, size, access, flags | MAP_FIXED, fd, offset);
}

int __wrap_munmap(void *address, size_t size)
{
    return __real_munmap((char *)address - MARGIN, size + 2 * MARGIN);
}

/* So that an input does the same every time. */
uint64_t __wrap_random_salt(void)
{
    return ++salts * 0x9e3779b97f4a7c15ULL | EMBERQ_SALT_BIT;
}

void __wrap_log_line(int priority, const char *format, ...)
{
    (void)priority, (void)format;
}

int __wrap_call_send(struct call *call, cJSON *request)
{
    struct peer self = {.pid = 1, .uid = geteuid(), .gid = getegid()};
    char *line = cJSON_PrintUnformatted(request);
    int files[2];

    call->text = stage_ask(&self, line, strlen(line), files);
    call->reply = cJSON_Parse(call->text);
    snprintf(call->folder, sizeof call->folder, "%s", path);
    cJSON_free(line);
    cJSON_Delete(request);
    if (files[0] >= 0) {
        call->file = files[0];
        call->seat = mmap(NULL, 1, PROT_NONE, MAP_SHARED, files[1], 0);
        close(files[1]);
    }
    if (reply_number(call->reply, "ok"))
        return 0;
    return -wire_error_number(reply_text(call->reply, "error"));
}

void stage_init(void)
{
    path = getenv("EMBERQ_DIR");
    REQUIRE(path && "EMBERQ_DIR names an empty folder, as in tests/fuzz/run");
    folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    stage_start();
    REQUIRE(stage_store.count == 0);
    stage_stop();
}

void stage_start(void)
{
    static const struct limits limits = {.memory = 4 << 20, .queues = 3};

    if (is_running)
        return;
    REQUIRE(store_open(&stage_store, path, folder, &limits) == 0);
    store_sweep(&stage_store, false);
    is_running = true;
}

void stage_stop(void)
{
    if (is_running)
        store_close(&stage_store);
    is_running = false;
}

static void check_reply(const char *text, bool succeeded)
{
    cJSON *reply = cJSON_ParseWithOpts(text, NULL, true);

    for (; *text; text++)
        REQUIRE(*text >= ' ' && *text <= '~');
    REQUIRE(cJSON_IsObject(reply) && reply_number(reply, "ok") == succeeded);
    REQUIRE(succeeded || (reply_text(reply, "error") && *reply_text(reply, "message")));
    cJSON_Delete(reply);
}

char *stage_ask(const struct peer *peer, const char *line, size_t length, int files[2])
{
    struct request request = {.store = &stage_store, .peer = peer};

    stage_start();
    request_begin(&request, line, length);
    while (!request_step(&request))
        continue;

    char *text = request_render(&request);

    check_reply(text, request.result == 0);
    for (int i = 0; i < 2; i++)
        files[i] = request.result ? -1 : request.files[i];
    if (!request.result)
        request.files[0] = request.files[1] = -1;
    request_end(&request);
    return text;
}

void stage_clear(void)
{
    DIR *listing;

    stage_start();
    while (stage_store.count)
        store_remove(&stage_store, stage_store.queues[0]);
    store_free_deleted(&stage_store);
    REQUIRE(stage_store.quota.memory == 0);
    stage_stop();
    REQUIRE(listing = opendir(path));
    for (const struct dirent *entry; (entry = readdir(listing));)
        REQUIRE(entry->d_type == DT_DIR);
    closedir(listing);
    salts = 0;
}
