/*
 * A queue file as the daemon and the library read it. Each input starts from a valid queue that has
 * one of everything, and is a program: overwrite this word, pop, restart the daemon, overwrite that
 * one. Any call may fail. None may crash, leave its mapping or hang. After an 'L' it is a log,
 * and after a 'C' a call queue.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <emberq/log.h>

#include "api/control.h"
#include "api/fairness.h"
#include "api/handle.h"
#include "core/cells.h"
#include "core/run.h"
#include "daemon/bare_port.h"
#include "fuzz/fuzz.h"
#include "fuzz/program.h"
#include "fuzz/stage.h"

#define NAME "q"
#define FILE_NAME NAME QUEUE_SUFFIX
#define RING_SIZE 4096
#define HELD 8

struct client {
    emberq *queue;
    emberq_message held[HELD];
    size_t count;
};

static struct original {
    char bytes[3 << 20];
    ssize_t size;
} original_queue, original_log, original_calls;

static struct client clients[2];
static struct client feeder;
static struct feed feed;
static struct fairness fairness;
static int64_t now;
static struct bare_port port;
static bool is_log;
static emberq_log_reader *follower;
static int file;
static char buffer[RING_SIZE];

/* Overwriting */

static uint64_t read_word(uint64_t offset)
{
    uint64_t word = 0;

    return pread(file, &word, sizeof word, (off_t)offset) == sizeof word ? word : 0;
}

#define TABLE(member) offsetof(struct emberq_shared, member)

/* The offset of a word that is, or soon may be, in use. */
static uint64_t choose_word(void)
{
    uint64_t kind = next_byte();
    uint64_t word = next_byte() * 8ULL;
    uint64_t row = kind / 12;
    uint64_t tray = read_word(TABLE(regions[EMBERQ_RINGS + row % 4].offset));
    uint64_t ring = read_word(TABLE(regions[1 + row % 3].offset));
    const uint64_t places[12] = {
        row ? TABLE(changes) + word % 48 : word % 48,
        row % 4 ? TABLE(moves) : TABLE(changes),
        TABLE(counters[row % 4]) + word % 24 * 16,
        TABLE(regions[row % 4]) + word % 48,
        TABLE(regions[EMBERQ_RINGS + row % 4]) + word % 64,
        TABLE(seats[row % 10]) + word % 96,
        TABLE(seats[row % 10].move) + word % 32,
        TABLE(holds[row % 10]) + word % 24,
        EMBERQ_SHARED_SIZE + word,
        ring + word % 256,
        tray + word % 256,
        tray + word,
    };
    const uint64_t log_places[4] = {
        TABLE(runs) + word % 16,
        TABLE(regions[EMBERQ_RINGS + row % 4]) + word % 64,
        tray + EMBERQ_LOG_TABLE_BYTES + word,
        tray + side_length(RING_SIZE) + EMBERQ_LOG_TABLE_BYTES + word,
    };

    return (is_log && kind % 12 >= 8 ? log_places[kind % 4] : places[kind % 12]) & ~7ULL;
}

static uint64_t choose_value(uint64_t old)
{
    uint8_t way = next_byte();
    uint64_t operand = (uint64_t)(int8_t)next_byte();
    unsigned shift = (unsigned[]){0, 2, 4, 8, 10, 16, 32, 56}[way / 8 % 8];

    switch (way % 8) {
    case 0:
        return operand << shift;
    case 1:
        return old ^ 1ULL << operand % 64;
    case 2:
        return (old & ~(0xffULL << shift)) | (operand & 0xff) << shift;
    case 3:
        return read_word(choose_word()) + (operand << shift);
    case 4:
        return (old & ~0xffffULL) | (way / 8 % 2 ? EMBERQ_OWNER_ORPHAN : operand % 10);
    case 5:
        return operand << 32 | (way / 8 % 2 ? EMBERQ_PAD : next_byte());
    default:
        return old + (operand << shift);
    }
}

static void do_overwrite(struct client *client)
{
    uint64_t offset = choose_word();
    uint64_t value = choose_value(read_word(offset));
    struct stat status;

    (void)client;
    REQUIRE(fstat(file, &status) == 0);
    if (offset < (uint64_t)status.st_size)
        REQUIRE(pwrite(file, &value, sizeof value, (off_t)offset) == sizeof value);
}

/* The library */

static int touch(void *context, const emberq_message *message)
{
    (void)context;
    REQUIRE(message->size <= sizeof buffer);
    memcpy(buffer, message->data, message->size);
    return 0;
}

static void do_push(struct client *client)
{
    uint8_t size = next_byte();

    memset(buffer, size, sizeof buffer);
    if (size % 2)
        emberq_push(client->queue, buffer, size * 4UL, 0);
    else
        emberq_push_records(client->queue, buffer, size, 1 + size % 7, 0);
}

static void do_reserve(struct client *client)
{
    uint8_t size = next_byte();
    void *data;

    if (emberq_reserve(client->queue, &data, size, 0) == 0)
        memset(data, size, size);
    else if (emberq_commit(client->queue, size / 4) < 0)
        emberq_abort(client->queue);
}

static void do_pop(struct client *client)
{
    uint8_t way = next_byte();
    size_t capacity = 1 + way * 4UL;
    char *exact = malloc(capacity);
    size_t sizes[HELD];

    if (way % 2)
        emberq_pop(client->queue, exact, capacity, sizes, 0);
    else
        emberq_pop_batch(client->queue, exact, capacity, sizes, HELD, 0);
    free(exact);
}

static void do_acquire(struct client *client)
{
    size_t wanted = next_byte() % (HELD + 1 - client->count);

    for (int count = emberq_acquire_batch(client->queue, client->held + client->count, wanted, 0);
         count > 0; count--)
        touch(NULL, &client->held[client->count++]);
}

static void do_settle(struct client *client)
{
    uint8_t way = next_byte();
    size_t first = client->count ? way / 6 % client->count : 0;
    size_t count = way % 2 || !client->count ? client->count - first : 1;

    for (size_t i = 0; i < client->count; i++)
        touch(NULL, &client->held[i]);
    emberq_settle(client->queue, client->held + first, count, way / 2 % 3);
    client->count -= count;
    memmove(client->held + first, client->held + first + count,
            (client->count - first) * sizeof *client->held);
}

static void do_keep(struct client *client)
{
    size_t first = next_byte() % (client->count + 1);

    emberq_keep(client->queue, client->held + first, client->count - first);
}

static void do_look(struct client *client)
{
    emberq_peek(client->queue, touch, NULL);
    emberq_wait_empty(client->queue, 0);
    emberq_get_info(client->queue, &(emberq_info){.size = sizeof(emberq_info)});
    sources_are_ready(&client->queue->reader.sources);
}

static void do_close(struct client *client)
{
    emberq_close(client->queue);
    *client = (struct client){0};
}

/* Lets go of everything and tidies nothing, as a killed process does. */
static void do_die(struct client *client)
{
    file_close(&client->queue->file);
    seat_unmap(client->queue->seat_mapping);
    client->queue->file.fd = -1;
    client->queue->generation++;
    do_close(client);
}

static void do_seal(struct client *client)
{
    emberq_seal(client->queue);
}

static void do_push_port(struct client *client)
{
    (void)client;
    if (port.port) {
        emberq_port_close(port.port);
        port.port = NULL;
    } else if (bare_port_open(&port, NAME, EMBERQ_PUSH, RING_SIZE) == 0) {
        for (int i = 0; i < 3; i++)
            bare_port_push(&port, "from a port");
    }
}

/* What a pop port's thread and its device do. */
static void do_feed(struct client *client)
{
    struct region *region;

    (void)client;
    if (!feeder.queue && emberq_open(&feeder.queue, NAME, NULL) == 0 &&
        handle_attach(feeder.queue, RING_SIZE, 8, &region) == 0) {
        struct filler *filler = filler_new(&region->tray);

        REQUIRE(filler &&
                filler_add_cells(filler,
                                 header_takes_calls(&feeder.queue->file.header) ? ROOM_MIN : 0) &&
                feed_init(&feed, &feeder.queue->reader, filler, 4));
        fairness = (struct fairness){0};
        fairness_join(&fairness, &feed);
    }
    if (!feed.filler)
        return;

    uint64_t *marks = (uint64_t *)(feed.filler->tray->entries + 8);

    for (uint32_t slot = 0, verdicts = next_byte(); slot < 8; slot++)
        marks[slot] = feed.filler->blocks[slot].ticket << 2 | (verdicts >> slot % 4 * 2 & 3);
    feed_collect(&feed, MARKS_GLANCE);

    int offered = feed_offer(&feed, fairness_limit(&fairness));

    fairness_review(&fairness, offered, now += FAIRNESS_PERIOD_NS);
}

/* Calls */

static void do_call(struct client *client)
{
    uint8_t way = next_byte();
    size_t capacity = way % 128;
    char *exact = malloc(capacity + 1);

    if (way < 128)
        emberq_call(client->queue, buffer, way, exact, capacity, NULL, 0);
    else
        emberq_resume_call(client->queue, exact, capacity, NULL, 0);
    free(exact);
}

static void do_reply(struct client *client)
{
    size_t size = next_byte();

    if (client->count &&
        emberq_reply(client->queue, &client->held[client->count - 1], buffer, size) == 0)
        client->count--;
}

/* Logs */

static void do_log_port(struct client *client)
{
    (void)client;
    if (port.port) {
        emberq_port_close(port.port);
        port.port = NULL;
    } else if (emberq_log_open(&port.port, NAME, NULL) == 0) {
        for (int left = 3 + next_byte(); left; left--)
            EMBERQ_LOG(emberq_port_gpu(port.port), "%d more", left);
    }
}

static void do_follow(struct client *client)
{
    emberq_options existing = {sizeof existing, .flags = EMBERQ_NO_CREATE};
    const emberq_log_record *record;

    (void)client;
    if (follower || emberq_log_reader_open(&follower, NAME, 1, &existing) == 0)
        while (emberq_log_read(follower, &record, 0) == 0)
            continue;
}

/* The daemon */

static void do_restart(struct client *client)
{
    (void)client;
    stage_stop();
    stage_start();
}

static void do_sweep(struct client *client)
{
    (void)client;
    stage_start();
    store_sweep(&stage_store, false);
}

static void do_stat(struct client *client)
{
    emberq_stats *stats;

    (void)client;
    REQUIRE(emberq_stat(&stats, NAME, NULL) == 0 || stage_store.count == 0);
    emberq_stats_free(stats);
}

static void do_purge(struct client *client)
{
    (void)client;
    emberq_purge(NAME, NULL, NULL);
}

struct step {
    void (*run)(struct client *client);
    bool needs_handle;
};

static const struct step steps[] = {
    {do_overwrite, false}, {do_overwrite, false}, {do_overwrite, false}, {do_overwrite, false},
    {do_push, true},       {do_reserve, true},    {do_pop, true},        {do_pop, true},
    {do_acquire, true},    {do_acquire, true},    {do_settle, true},     {do_keep, true},
    {do_look, true},       {do_close, true},      {do_die, true},        {do_seal, true},
    {do_push_port, false}, {do_feed, false},      {do_restart, false},   {do_sweep, false},
    {do_stat, false},      {do_purge, false},
};

static const struct step log_steps[] = {
    {do_overwrite, false}, {do_overwrite, false}, {do_overwrite, false}, {do_log_port, false},
    {do_follow, false},    {do_restart, false},   {do_sweep, false},     {do_stat, false},
    {do_purge, false},     {do_look, true},
};

static const struct step call_steps[] = {
    {do_overwrite, false}, {do_overwrite, false}, {do_overwrite, false}, {do_overwrite, false},
    {do_call, true},       {do_call, true},       {do_reply, true},      {do_pop, true},
    {do_acquire, true},    {do_settle, true},     {do_keep, true},       {do_look, true},
    {do_close, true},      {do_die, true},        {do_feed, false},      {do_restart, false},
    {do_sweep, false},     {do_stat, false},      {do_purge, false},
};

static void open_file(int flags)
{
    stage_start();
    file = openat(stage_store.folder, FILE_NAME, O_RDWR | O_CLOEXEC | flags, 0600);
    REQUIRE(file >= 0);
}

static void clean_up(void)
{
    if (feed.filler) {
        feed_finish(&feed);
        feed_free(&feed);
        cells_free(feed.filler->cells, feed.filler->slots, feed.filler->outbox.room);
    }
    free(feed.filler);
    feed.filler = NULL;
    do_close(&feeder);
    do_close(&clients[0]);
    do_close(&clients[1]);
    emberq_port_close(port.port);
    port.port = NULL;
    emberq_log_reader_close(follower);
    follower = NULL;
    do_stat(NULL);
    close(file);
    stage_clear();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    emberq_options existing = {sizeof existing, .flags = EMBERQ_NO_CREATE};

    is_log = size && *data == 'L';

    bool takes_calls = size && *data == 'C';
    const struct original *original = is_log        ? &original_log
                                      : takes_calls ? &original_calls
                                                    : &original_queue;

    program_start(data + (is_log || takes_calls), size - (is_log || takes_calls));
    open_file(O_CREAT);
    stage_stop();
    REQUIRE(write(file, original->bytes, original->size) == original->size);
    while (program.at < program.end) {
        uint8_t byte = next_byte();
        struct client *client = &clients[byte % 2];
        const struct step *step = is_log        ? &PICK(log_steps, byte / 2)
                                  : takes_calls ? &PICK(call_steps, byte / 2)
                                                : &PICK(steps, byte / 2);

        if (!step->needs_handle || client->queue ||
            emberq_open(&client->queue, NAME, &existing) == 0)
            step->run(client);
    }
    clean_up();
    return 0;
}

static void keep_original(struct original *original)
{
    open_file(0);
    original->size = read(file, original->bytes, sizeof original->bytes);
    REQUIRE(original->size > 0 && (size_t)original->size < sizeof original->bytes);
    clean_up();
}

/* With a run that has ended, and one that dies. */
static void make_original_log(void)
{
    emberq_options options = {sizeof options, .flags = EMBERQ_KIND_LOG, .ring_size = RING_SIZE};

    REQUIRE(emberq_create(NAME, &options) == 0);
    for (int i = 0; i < 3; i++)
        do_log_port(NULL);
    REQUIRE(port.port);
    keep_original(&original_log);
}

/* With a request that is kept and one that waits, whose callers die. */
static void make_original_calls(void)
{
    emberq_options options = {sizeof options, .flags = EMBERQ_KIND_CALLS, .ring_size = RING_SIZE};

    for (int i = 0; i < 2; i++) {
        REQUIRE(emberq_open(&clients[i].queue, NAME, &options) == 0);
        REQUIRE(emberq_call(clients[i].queue, "request", 7, NULL, 0, NULL, 0) == -EAGAIN);
    }
    REQUIRE(emberq_acquire(clients[0].queue, clients[0].held, 0) == 0);
    REQUIRE(emberq_keep(clients[0].queue, clients[0].held, 1) == 0);
    keep_original(&original_calls);
}

/*
 * The original is copied with its clients at work, so a daemon that takes it over finds them dead:
 * one with a tray and holds, one in mid-push, and a port. Another port has closed.
 */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    emberq_options options = {sizeof options, .ring_size = RING_SIZE};
    emberq_message *held = clients[0].held;
    void *reserved;

    (void)argc, (void)argv;
    stage_init();
    REQUIRE(emberq_open(&clients[0].queue, NAME, &options) == 0);
    REQUIRE(emberq_open(&clients[1].queue, NAME, &options) == 0);
    REQUIRE(emberq_push_records(clients[0].queue, buffer, 20, 12, 0) == 12);
    REQUIRE(emberq_acquire_batch(clients[0].queue, held, HELD, 0) == HELD);
    REQUIRE(emberq_keep(clients[0].queue, held, 3) == 0);
    REQUIRE(emberq_nack(clients[0].queue, &held[1]) == 0);
    REQUIRE(emberq_nack(clients[0].queue, &held[5]) == 0);
    REQUIRE(emberq_reserve(clients[1].queue, &reserved, 40, 0) == 0);
    REQUIRE(emberq_push(clients[0].queue, "last", 4, 0) == 0);
    do_push_port(NULL);
    do_push_port(NULL);
    REQUIRE(bare_port_open(&port, NAME, EMBERQ_PUSH, 2 * RING_SIZE) == 0);
    bare_port_push(&port, "from a port that dies");
    keep_original(&original_queue);
    make_original_log();
    make_original_calls();
    return 0;
}
