/* What kept messages cost: their keeper, another handle beside it, and the queue's file. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "bench/trial/message.h"
#include "bench/trial/private.h"

/* A tray may have room for this many times the messages that were asked for. */
#define SLACK 4
#define SAMPLE 256

static const char *name;
static emberq *keeper;
static emberq *other;
static emberq_message *kept;
static uint64_t kept_count;
static uint64_t pushed;
static uint64_t turn;

static void queue_start(const char *new_name)
{
    name = new_name;
    private_create(name, settings.ring);
    keeper = private_open(name, EMBERQ_POP);
    other = private_open(name, EMBERQ_PUSH | EMBERQ_POP);
    free(kept);
    kept = calloc(SLACK * settings.count, sizeof *kept);
    require(kept, "calloc");
    kept_count = 0;
}

/* Without a request to the daemon, so that it can be asked after every message. */
static int64_t file_bytes(void)
{
    char path[PATH_MAX];
    struct stat status;

    snprintf(path, sizeof path, "%s/%s.queue", getenv("EMBERQ_DIR"), name);
    require(stat(path, &status) == 0, path);
    return status.st_blocks * 512;
}

static uint64_t number_of(const emberq_message *message)
{
    return message_check(message->data, sizeof(uint64_t), 1);
}

static void acquire_number(emberq *queue, emberq_message *message, uint64_t number)
{
    checked(emberq_acquire(queue, message, 0));
    if (number_of(message) != number)
        fail("message %lu came for %lu", number_of(message), number);
}

static uint64_t push_next(void)
{
    pushed++;
    checked(emberq_push(other, &pushed, sizeof pushed, 0));
    return pushed;
}

static void keep_number(emberq_message *message, uint64_t number)
{
    acquire_number(keeper, message, number);
    checked(emberq_keep(keeper, message, 1));
}

static void keep_up_to(uint64_t count)
{
    while (kept_count < count)
        keep_number(&kept[kept_count++], push_next());
}

/* Always from as many, spread evenly, so that the processor's caches hold them at any count. */
static emberq_message *any_kept(void)
{
    return &kept[tag_digest(++turn) % SAMPLE * kept_count / SAMPLE];
}

static const char *kept_audit(void)
{
    checked(emberq_settle(keeper, kept, kept_count, EMBERQ_ACK));
    checked(emberq_wait_empty(keeper, 0));
    report_figure("checked", (double)pushed);
    return "ok";
}

static void nack_and_keep_again(void)
{
    emberq_message *message = any_kept();
    uint64_t number = number_of(message);

    checked(emberq_nack(keeper, message));
    keep_number(message, number);
}

static void acquire_and_nack(void)
{
    emberq_message message;

    acquire_number(other, &message, pushed);
    checked(emberq_nack(other, &message));
}

const char *nack_run(void)
{
    queue_start("kept");
    keep_up_to(settings.count);
    report_figure("kept_ns", cost_of(nack_and_keep_again));
    push_next();
    report_figure("beside_ns", cost_of(acquire_and_nack));
    checked(emberq_pop(other, &turn, sizeof turn, NULL, 0));
    return kept_audit();
}

static void ack_and_keep_another(void)
{
    emberq_message *message = any_kept();

    checked(emberq_ack(keeper, message));
    keep_number(message, push_next());
}

/* A first queue shows how many fit before the file grows again. */
const char *trays_run(void)
{
    queue_start("measure");
    keep_up_to(settings.count);
    for (int64_t bytes = file_bytes();
         file_bytes() <= bytes && kept_count < SLACK * settings.count;)
        keep_up_to(kept_count + 1);

    uint64_t fitting = kept_count - 1;

    queue_start("kept");
    keep_up_to(fitting);
    report_figure("kept", (double)fitting);
    report_figure("cost_ns", cost_of(ack_and_keep_another));
    return kept_audit();
}

const char *hoard_run(void)
{
    queue_start("kept");

    int64_t before = file_bytes();

    keep_up_to(settings.count);
    report_figure("bytes_each", (double)(file_bytes() - before) / (double)settings.count);
    return kept_audit();
}
