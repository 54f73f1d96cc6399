/*
 * Random calls on several handles of one small queue, each checked against property/model.h.
 * A failure names its seed.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "property/model.h"
#include "support/daemon.h"
#include "support/dice.h"
#include "support/unit.h"

#define NAME "model"
#define HANDLES 3
#define BATCH 12
#define HELD_MAX 40 /* far below the limit on holds */
#define STEPS 4000

static struct model model;
static emberq *handles[HANDLES];
static void *reservations[HANDLES];
static char buffer[BATCH * MODEL_MESSAGE_MAX + BATCH];
static unsigned step;

#define expect(actual, expected) expect_at((int64_t)(actual), (int64_t)(expected), __LINE__)

static void expect_at(int64_t actual, int64_t expected, int line)
{
    if (actual != expected)
        fail_msg("seed %u, step %u, line %d: got %jd, and the model has %jd (last error: %s)", seed,
                 step, line, (intmax_t)actual, (intmax_t)expected, emberq_error());
}

static size_t any_size(void)
{
    const size_t sizes[] = {0,         8,          8,
                            below(17), below(100), below(100),
                            below(70), below(300), below(model.max_message)};

    return below(40) ? sizes[below(sizeof sizes / sizeof *sizes)] : model.max_message + below(2);
}

/* Pushing */

static int model_push(int handle, size_t size, enum item_state state)
{
    if (reservations[handle])
        return -EBUSY;
    if (size > model.max_message)
        return -EMSGSIZE;
    if (!model.seals_due)
        return -EPIPE;
    if (model_used(&model) + model_span(size) > model.ring_size)
        return -EAGAIN;
    model_insert(&model, model.count,
                 (struct item){state, model.next_id++, size, model.tail, .handle = handle});
    model.tail += model_span(size);
    model.pushed += state == ITEM_WAITING;
    return 0;
}

static void do_push(int handle)
{
    size_t size = any_size();

    message_fill(buffer, model.next_id, size);
    expect(emberq_push(handles[handle], buffer, size, 0), model_push(handle, size, ITEM_WAITING));
}

static void do_push_many(int handle)
{
    emberq_slice slices[BATCH];
    size_t count = 1 + below(BATCH);
    size_t size = any_size();
    bool as_records = below(2);
    char *data = buffer;
    int pushed = 0;
    int error = 0;

    for (size_t i = 0; i < count; data += slices[i++].size) {
        slices[i] = (emberq_slice){data, as_records ? size : any_size()};
        message_fill(data, model.next_id + i, slices[i].size);
    }
    while ((size_t)pushed < count &&
           !(error = model_push(handle, slices[pushed].size, ITEM_WAITING)))
        pushed++;
    expect(as_records ? emberq_push_records(handles[handle], buffer, size, count, 0)
                      : emberq_push_batch(handles[handle], slices, count, 0),
           pushed ? pushed : error);
}

static void do_reserve(int handle)
{
    size_t size = any_size();
    void *data = NULL;
    int error = model_push(handle, size, ITEM_RESERVED);

    expect(emberq_reserve(handles[handle], &data, size, 0), error);
    if (error)
        return;
    expect((uintptr_t)data % 16, 0);
    message_fill(data, model.next_id - 1, size);
    reservations[handle] = data;
}

static void do_end_reservation(int handle)
{
    struct item *item = model.items;

    if (!reservations[handle]) {
        expect(below(2) ? emberq_abort(handles[handle]) : emberq_commit(handles[handle], 0),
               -EINVAL);
        return;
    }
    while (item->state != ITEM_RESERVED || item->handle != handle)
        item++;
    reservations[handle] = NULL;
    expect(emberq_commit(handles[handle], item->size + 1), -EINVAL);
    if (!below(4)) {
        expect(emberq_abort(handles[handle]), 0);
        item->state = ITEM_PAD;
        return;
    }

    size_t size = below(2) ? item->size : below(item->size);

    expect(emberq_commit(handles[handle], size), 0);
    if (model_span(size) < model_span(item->size))
        model_insert(&model, item + 1 - model.items,
                     (struct item){ITEM_PAD, .start = item->start + model_span(size)});
    item->state = ITEM_WAITING;
    item->size = size;
    model.pushed++;
}

/* Taking */

/* What a call asked for. */
struct request {
    size_t count;
    size_t capacity;
    bool exact; /* `capacity` is that of each */
};

static bool request_fits(struct request request, size_t size)
{
    return request.exact ? size == request.capacity : size <= request.capacity;
}

/* Returns whether a message that came back is due. */
static bool model_begin_take(void)
{
    bool returned = model_count(&model, ITEM_RETURNED, -1);

    if (!returned)
        model_head_past_pads(&model);
    return returned;
}

static struct item *expect_delivery(const void *data, size_t size)
{
    for (struct item *item = model.items; item < model.items + model.count; item++)
        if (item->size == size && model_may_deliver(&model, item)) {
            if (item_has_bytes(item, data, size))
                return item;
        }
    fail_msg("seed %u, step %u: no such message of %zu bytes is due", seed, step, size);
    abort();
}

/* `refused` is the size that the call reported, if it reports one. */
static void expect_failure(int error, struct request request, const size_t *refused)
{
    int expected = !model.seals_due && !model.count ? -EPIPE : -EAGAIN;

    for (struct item *item = model.items; item < model.items + model.count; item++) {
        if (!model_may_deliver(&model, item))
            continue;
        if (!request_fits(request, item->size) && (!refused || *refused == item->size))
            expected = -EMSGSIZE;
        else if (expected != -EMSGSIZE)
            expected = 0;
    }
    expect(error, expected);
}

/* A batch from the ring stops only for a reason. A long message is one: it is copied on its own. */
static void expect_full_batch(size_t count, struct request left)
{
    const struct item *head = model_head(&model);

    if (head && head->state == ITEM_WAITING && request_fits(left, head->size) && head->size <= 4096)
        expect(count, left.count);
}

static void do_pop(int handle)
{
    size_t sizes[BATCH] = {0};
    size_t way = below(4);
    bool returned = model_begin_take();
    struct request request = {way < 2 ? 1 : 1 + below(BATCH),
                              way == 3 || !below(4) ? any_size() : sizeof buffer, way == 3};
    const char *data = buffer;
    int count;

    if (way < 2) {
        count = emberq_pop(handles[handle], buffer, request.capacity, sizes, 0);
        count += count == 0;
    } else if (way == 2) {
        count =
            emberq_pop_batch(handles[handle], buffer, request.capacity, sizes, request.count, 0);
    } else {
        count = emberq_pop_records(handles[handle], buffer, request.capacity, request.count, 0);
    }
    if (count < 0) {
        expect_failure(count, request, request.exact ? NULL : sizes);
        return;
    }
    assert_uint_in_range(count, 1, request.count);
    for (int i = 0; i < count; i++) {
        size_t size = request.exact ? request.capacity : sizes[i];

        expect(request_fits(request, size), true);
        model_remove(&model, expect_delivery(data, size));
        model.popped++;
        data += size;
        request.capacity -= request.exact ? 0 : size;
    }
    if (!returned)
        expect_full_batch(count, request);
}

static void do_acquire(int handle)
{
    if (model_count(&model, ITEM_HELD, handle) >= HELD_MAX)
        return;

    emberq_message messages[BATCH];
    struct request request = {1 + below(BATCH), SIZE_MAX, false};
    bool returned = model_begin_take();
    int count = emberq_acquire_batch(handles[handle], messages, request.count, 0);

    if (count < 0) {
        expect_failure(count, request, NULL);
        return;
    }
    assert_uint_in_range(count, 1, request.count);
    for (int i = 0; i < count; i++) {
        struct item *item = expect_delivery(messages[i].data, messages[i].size);

        expect(messages[i].deliveries, ++item->deliveries);
        item->state = ITEM_HELD;
        item->handle = handle;
        item->message = messages[i];
    }
    if (!returned)
        expect_full_batch(count, request);
}

/* Holding */

/* Some of a handle's messages, in order or shuffled. They must not have changed in the meantime. */
static size_t choose_held(int handle, struct item **chosen, emberq_message *messages)
{
    size_t one_in = 1 + below(3);
    bool shuffle = below(2);
    size_t count = 0;

    for (struct item *item = model.items; item < model.items + model.count; item++) {
        if (item->state != ITEM_HELD || item->handle != handle || below(one_in))
            continue;
        expect(item_has_bytes(item, item->message.data, item->message.size), true);
        expect((uintptr_t)item->message.data % 16, 0);

        /* Some are long jobs, which stay while their tray is used over and over. */
        if (item->kept && item->id % 16 == 0 && below(100))
            continue;

        size_t place = shuffle ? below(count + 1) : count;

        chosen[count++] = item;
        chosen[count - 1] = chosen[place];
        chosen[place] = item;
    }
    for (size_t i = 0; i < count; i++)
        messages[i] = chosen[i]->message;
    return count;
}

static void do_settle(int handle)
{
    struct item *chosen[HELD_MAX + BATCH];
    emberq_message messages[HELD_MAX + BATCH];
    size_t count = choose_held(handle, chosen, messages);
    int verdict = (int[]){EMBERQ_ACK, EMBERQ_ACK, EMBERQ_NACK, EMBERQ_UNREAD}[below(4)];

    if (!count)
        return;
    expect(emberq_ack(handles[(handle + 1) % HANDLES], messages), -EINVAL);
    expect(emberq_settle(handles[handle], messages, count, verdict), 0);
    expect(emberq_ack(handles[handle], &messages[below(count)]), -EINVAL);
    for (size_t i = 0; i < count; i++) {
        chosen[i]->state = ITEM_RETURNED;
        chosen[i]->deliveries -= verdict == EMBERQ_UNREAD;
        chosen[i]->handle = verdict == EMBERQ_ACK ? -1 : handle;
    }
    for (size_t i = model.count; i-- > 0;)
        if (model.items[i].handle < 0)
            model_remove(&model, &model.items[i]);
    model.popped += verdict == EMBERQ_ACK ? count : 0;
}

/* Kept messages come back in any order, so they have to differ in their bytes. */
static bool has_kept_twin(const struct item *item)
{
    for (size_t i = 0; item->size < 4 && i < model.count; i++)
        if (model.items[i].kept && model.items[i].size == item->size && &model.items[i] != item)
            return true;
    return false;
}

static void do_keep(int handle)
{
    struct item *chosen[HELD_MAX + BATCH];
    emberq_message messages[HELD_MAX + BATCH];
    size_t offered = choose_held(handle, chosen, messages);
    size_t count = 0;

    for (; count < offered && !has_kept_twin(chosen[count]); count++)
        chosen[count]->kept = true;
    expect(emberq_keep(handles[handle], messages, count), 0);
    for (size_t i = 0; i < count; i++) {
        expect(messages[i].deliveries, chosen[i]->deliveries);
        chosen[i]->message = messages[i];
    }
}

/* Looking and managing */

/* Takes from a copy of the model, which has nothing that peek steps over. */
static int visit(void *context, const emberq_message *message)
{
    struct item *item = expect_delivery(message->data, message->size);

    (void)context;
    expect(message->deliveries, item->deliveries + 1);
    model_remove(&model, item);
    return 0;
}

static void do_peek(int handle)
{
    static struct model before;
    size_t size = offsetof(struct model, items) + model.count * sizeof *model.items;

    memcpy(&before, &model, size);
    for (size_t i = model.count; i-- > 0;)
        if (!item_is_message(&model.items[i]))
            model_remove(&model, &model.items[i]);
    expect(emberq_peek(handles[handle], visit, NULL), 0);
    expect(model.count, 0);
    memcpy(&model, &before, size);
}

static void do_ask_handle(int handle)
{
    emberq_info info = {.size = sizeof info};

    expect(emberq_wait_empty(handles[handle], 0), model_is_empty(&model) ? 0 : -EAGAIN);
    expect(emberq_get_info(handles[handle], &info), 0);
    expect(info.producers - info.seals, model.seals_due);
    expect(info.sealed, !model.seals_due);
    expect(info.ended, !model.seals_due && model_is_empty(&model));
}

static void do_stat(int handle)
{
    emberq_stats *found;

    (void)handle;
    expect(emberq_stat(&found, NAME, NULL), 0);

    emberq_stats stats = *found;

    emberq_stats_free(found);
    expect(stats.damage != NULL, false);
    expect(stats.messages, model_messages(&model));
    expect(stats.held, model_count(&model, ITEM_HELD, -1));
    expect(stats.pushed, model.pushed);
    expect(stats.popped, model.popped);
    expect(stats.purged, model.purged);
    expect(stats.used, model_used(&model));
    expect(stats.producer_deaths + stats.consumer_deaths, 0);
    expect(stats.ended, !model.seals_due && model_is_empty(&model));
}

/* Like a consumer, it cannot get past a reservation. */
static void do_purge(int handle)
{
    size_t before = model_messages(&model);
    uint64_t dropped = 0;

    (void)handle;
    for (size_t i = model.count; i-- > 0;)
        if (model.items[i].state == ITEM_RETURNED)
            model_remove(&model, &model.items[i]);
    for (struct item *head; (head = model_head_past_pads(&model)) && head->state == ITEM_WAITING;)
        model_remove(&model, head);
    expect(emberq_purge(NAME, NULL, &dropped), 0);
    expect(dropped, before - model_messages(&model));
    model.purged += dropped;
}

/* The first handle lasts, so that its trays fill up. */
static void do_reopen(int handle)
{
    if (handle == 0 && step < STEPS)
        return;
    for (struct item *item = model.items; item < model.items + model.count; item++) {
        if (item->handle == handle && item->state == ITEM_RESERVED)
            item->state = ITEM_PAD;
        if (item->handle == handle && item->state == ITEM_HELD)
            item->state = ITEM_RETURNED;
    }
    reservations[handle] = NULL;
    emberq_close(handles[handle]);
    expect(emberq_open(&handles[handle], NAME, NULL), 0);
}

static void do_seal(int handle)
{
    if (step < STEPS - 300)
        return;
    expect(emberq_seal(handles[handle]), 0);
    model.seals_due -= model.seals_due > 0;
}

/* Odds out of 1000. Spells of filling and of draining take turns. */
static const struct {
    void (*run)(int handle);
    size_t odds[2];
} actions[] = {
    {do_push, {220, 100}},   {do_push_many, {140, 40}},
    {do_reserve, {30, 20}},  {do_end_reservation, {130, 130}},
    {do_pop, {130, 280}},    {do_acquire, {90, 120}},
    {do_settle, {120, 160}}, {do_keep, {70, 80}},
    {do_peek, {15, 15}},     {do_ask_handle, {25, 25}},
    {do_stat, {8, 8}},       {do_purge, {2, 2}},
    {do_reopen, {5, 5}},     {do_seal, {15, 15}},
};

static void do_any(void)
{
    size_t spell = step / 200 % 2;
    size_t roll = below(1000);
    size_t action = 0;

    for (; roll >= actions[action].odds[spell]; action++)
        roll -= actions[action].odds[spell];
    actions[action].run((int)below(HANDLES));
}

static void round_begin(void)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    options.flags = EMBERQ_FRESH;
    options.ring_size = 4096 << seed % 3;
    options.max_message = (uint64_t[]){4080, 500, MODEL_MESSAGE_MAX - 1}[seed % 3];
    options.producers = 1 + below(3);
    model = (struct model){options.ring_size, options.max_message, .seals_due = options.producers};
    expect(emberq_create(NAME, &options), 0);
    for (int handle = 0; handle < HANDLES; handle++)
        expect(emberq_open(&handles[handle], NAME, NULL), 0);
}

static void round_end(void)
{
    for (int handle = 0; handle < HANDLES; handle++)
        do_reopen(handle);
    while (model.seals_due)
        do_seal(0);
    while (model.count)
        do_pop(0);
    expect(emberq_pop(handles[1], NULL, 0, NULL, 0), -EPIPE);
    do_stat(0);
    expect(model.popped + model.purged, model.pushed);
    expect(model.tail > 4 * model.ring_size, true);
    for (int handle = 0; handle < HANDLES; handle++)
        emberq_close(handles[handle]);
}

static void play_round(void)
{
    round_begin();
    for (step = 0; step < STEPS; step++) {
        if (step == STEPS / 2 && seed % 4 == 0)
            expect(test_daemon_stop(SIGKILL) || test_daemon_start(), 0);
        do_any();
    }
    round_end();
}

static void test_library_follows_the_model(void **state)
{
    (void)state;
    for_each_seed(24, play_round);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_library_follows_the_model)};

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
