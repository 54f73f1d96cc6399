/* Calls on the host, with caller and server in one thread: a call at timeout 0 only sends. */
#include <sys/wait.h>
#include <unistd.h>

#include "library/checks.h"

#include "api/handle.h"
#include "common/wire.h"
#include "core/inbox.h"

static emberq *server;
static char reply[1 << 17];
static size_t reply_size;

static emberq *open_calls(emberq_options options)
{
    options.size = sizeof options;
    options.flags = EMBERQ_FRESH | EMBERQ_KIND_CALLS;
    options.ring_size = options.ring_size ? options.ring_size : RING;
    assert_int_equal(emberq_create(NAME, &options), 0);
    emberq_close(server);
    server = open_again();
    return open_again();
}

static int calls_setup(void **state)
{
    *state = open_calls((emberq_options){0});
    return 0;
}

static int calls_teardown(void **state)
{
    emberq_close(server);
    server = NULL;
    return queue_teardown(state);
}

#define calls_test(function) cmocka_unit_test_setup_teardown(function, calls_setup, calls_teardown)

static void send_text(emberq *caller, const char *text)
{
    assert_fails(emberq_call(caller, text, strlen(text), reply, sizeof reply, NULL, 0), EAGAIN,
                 "no reply yet");
}

static int resume(emberq *caller)
{
    return emberq_resume_call(caller, reply, sizeof reply, &reply_size, 0);
}

static void assert_reply(emberq *caller, const char *text)
{
    assert_int_equal(resume(caller), 0);
    assert_int_equal(reply_size, strlen(text));
    assert_memory_equal(reply, text, reply_size);
}

static emberq_message acquire_text(emberq *queue, const char *text)
{
    emberq_message request;

    assert_int_equal(emberq_acquire(queue, &request, PATIENCE), 0);
    assert_int_equal(request.size, strlen(text));
    assert_memory_equal(request.data, text, request.size);
    assert_int_equal((uintptr_t)request.data % 16, 0);
    return request;
}

static void reply_text(emberq *queue, const emberq_message *request, const char *text)
{
    assert_int_equal(emberq_reply(queue, request, text, strlen(text)), 0);
}

static void test_each_caller_gets_its_own_reply_in_any_order(void **state)
{
    emberq *other = open_again();

    send_text(*state, "first");
    send_text(other, "");
    assert_stat(calls, 2);
    assert_stat(inboxes, 2);
    assert_stat(kind, EMBERQ_KIND_CALLS);

    emberq_message first = acquire_text(server, "first");
    emberq_message second = acquire_text(server, "");

    assert_stat(calls, 2);
    reply_text(server, &second, "two");
    assert_int_equal(resume(*state), -EAGAIN);
    reply_text(server, &first, "one");
    assert_reply(*state, "one");
    assert_reply(other, "two");
    assert_fails(resume(other), ENOMSG, "has its answer");
    assert_fails(emberq_reply(server, &first, "again", 5), EINVAL, "does not hold");
    assert_stat(calls, 0);
    assert_stat(popped, 2);
    emberq_close(other);
    assert_stat(inboxes, 1);
}

static void test_requests_and_replies_of_every_size_come_whole(void **state)
{
    static char bytes[sizeof reply + 64];

    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * 31 + i / 251);
    for (size_t size = 0; size <= MAX_MESSAGE; size++) {
        size_t answer = size < 200 ? size : size * 128;
        emberq_message request;

        assert_int_equal(emberq_call(*state, bytes, size, reply, sizeof reply, NULL, 0), -EAGAIN);
        assert_int_equal(emberq_acquire(server, &request, 0), 0);
        assert_int_equal(request.size, size);
        assert_memory_equal(request.data, bytes, size);
        assert_int_equal(emberq_reply(server, &request, bytes + size % 64, answer), 0);
        assert_int_equal(resume(*state), 0);
        assert_int_equal(reply_size, answer);
        assert_memory_equal(reply, bytes + size % 64, answer);
    }
    assert_fails(emberq_call(*state, bytes, MAX_MESSAGE + 1, NULL, 0, NULL, 0), EMSGSIZE,
                 "1025 bytes is over the limit of 1024");
    assert_int_equal(emberq_call(*state, bytes, SIZE_MAX, NULL, 0, NULL, 0), -EMSGSIZE);
    assert_stat(inboxes, 1);
}

static void test_a_reply_that_is_too_large_gives_its_size(void **state)
{
    static const size_t sizes[] = {5, 49, sizeof reply};

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char small[5] = "keep";

        assert_int_equal(emberq_call(*state, "q", 1, small, 4, NULL, 0), -EAGAIN);

        emberq_message request = acquire_text(server, "q");

        assert_int_equal(emberq_reply(server, &request, reply, sizes[i]), 0);
        assert_fails(emberq_resume_call(*state, small, 4, &reply_size, 0), EMSGSIZE, "room for 4");
        assert_int_equal(reply_size, sizes[i]);
        assert_string_equal(small, "keep");
    }
    send_text(*state, "larger");

    emberq_message request = acquire_text(server, "larger");

    assert_int_equal(emberq_reply(server, &request, reply, sizeof reply), 0);
    assert_int_equal(resume(*state), 0);
    assert_stat(inboxes, 1);
}

static void test_a_late_reply_reaches_no_later_call(void **state)
{
    assert_fails(emberq_call(*state, "old", 3, reply, sizeof reply, NULL, BRIEFLY), ETIMEDOUT,
                 "no reply");

    emberq_message old = acquire_text(server, "old");

    /* By the third, the first one's entry in the table is in use again, with the same number. */
    for (int i = 0; i < 3; i++) {
        send_text(*state, "new");
        assert_stat(inboxes, 1);
        assert_stat(calls, 1);
        if (i == 1)
            reply_text(server, &old, "late");
        assert_int_equal(resume(*state), -EAGAIN);
    }

    emberq_message request = acquire_text(server, "new");

    reply_text(server, &request, "right");
    assert_reply(*state, "right");
    assert_fails(emberq_acquire(server, &request, 0), EAGAIN, "empty");
}

static void test_an_answer_that_was_never_collected_reaches_no_later_call(void **state)
{
    send_text(*state, "old");

    emberq_message request = acquire_text(server, "old");

    reply_text(server, &request, "late");
    send_text(*state, "new");
    request = acquire_text(server, "new");
    reply_text(server, &request, "right");
    assert_reply(*state, "right");
}

/* The child ends between the two steps of a reply, as a server that is killed there does. */
static void die_with_a_request(const char *answer)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        emberq *queue;
        emberq_message request;

        if (emberq_open(&queue, NAME, NULL) || emberq_acquire(queue, &request, 0))
            _exit(1);
        _exit(answer && inbox_answer(&queue->file, ((const struct envelope *)request.data)[-1],
                                     answer, strlen(answer)));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void test_another_server_answers_for_a_dead_one(void **state)
{
    send_text(*state, "q");
    die_with_a_request(NULL);

    emberq_message request = acquire_text(server, "q");

    assert_int_equal(request.deliveries, 2);
    reply_text(server, &request, "a");
    assert_reply(*state, "a");
}

static void test_a_request_that_is_handled_twice_is_answered_once(void **state)
{
    send_text(*state, "one");
    die_with_a_request("first");

    emberq_message again = acquire_text(server, "one");

    assert_reply(*state, "first");
    send_text(*state, "two");

    emberq_message next = acquire_text(server, "two");

    reply_text(server, &next, "right");
    reply_text(server, &again, "twice");
    assert_reply(*state, "right");
}

static void test_a_request_that_leaves_with_no_reply_aborts_its_call(void **state)
{
    emberq_message request;
    uint64_t dropped;
    char copy[8];
    size_t size;

    send_text(*state, "acked");
    request = acquire_text(server, "acked");
    assert_int_equal(emberq_nack(server, &request), 0);
    assert_int_equal(resume(*state), -EAGAIN);
    request = acquire_text(server, "acked");
    assert_int_equal(emberq_ack(server, &request), 0);
    assert_fails(resume(*state), ECONNABORTED, "no reply");

    send_text(*state, "popped");
    assert_fails(emberq_pop(server, copy, 5, &size, 0), EMSGSIZE, "6 bytes and the buffer 5");
    assert_fails(emberq_pop_value(server, &size, 0), EMSGSIZE, "6 bytes, not 8");
    assert_int_equal(emberq_pop(server, copy, 6, &size, 0), 0);
    assert_int_equal(size, 6);
    assert_memory_equal(copy, "popped", 6);
    assert_int_equal(resume(*state), -ECONNABORTED);

    for (int comes_back = 0; comes_back < 2; comes_back++) {
        send_text(*state, "purged");
        if (comes_back) {
            request = acquire_text(server, "purged");
            assert_int_equal(emberq_keep(server, &request, 1), 0);
            assert_int_equal(emberq_nack(server, &request), 0);
        }
        assert_int_equal(emberq_purge(NAME, NULL, &dropped), 0);
        assert_int_equal(dropped, 1);
        assert_int_equal(resume(*state), -ECONNABORTED);
    }
}

static int expect_text(void *text, const emberq_message *message)
{
    assert_int_equal(message->size, strlen(text));
    assert_memory_equal(message->data, text, message->size);
    return 7;
}

static void test_batches_peeks_and_trays_hide_the_envelope(void **state)
{
    static const char *const texts[] = {"a", "sixteen bytes...", "", "d"};
    emberq *callers[] = {*state, open_again(), open_again(), open_again()};
    emberq_message requests[8];

    for (int i = 0; i < 4; i++)
        send_text(callers[i], texts[i]);
    assert_int_equal(emberq_peek(server, expect_text, "a"), 7);
    assert_int_equal(emberq_acquire_batch(server, requests, 8, 0), 4);
    assert_int_equal(emberq_settle(server, requests, 4, EMBERQ_UNREAD), 0);
    assert_int_equal(emberq_acquire_batch(server, requests, 8, 0), 4);
    assert_int_equal(emberq_keep(server, requests, 4), 0);
    for (int i = 0; i < 4; i++)
        expect_text((char *)texts[i], &requests[i]);
    assert_int_equal(emberq_nack(server, &requests[1]), 0);
    assert_int_equal(emberq_peek(server, expect_text, (char *)texts[1]), 7);
    requests[1] = acquire_text(server, texts[1]);
    requests[1].data = NULL; /* the envelope is not found through this */
    reply_text(server, &requests[1], "b");
    reply_text(server, &requests[0], "a");
    assert_int_equal(emberq_settle(server, requests + 2, 2, EMBERQ_ACK), 0);
    assert_reply(callers[0], "a");
    assert_reply(callers[1], "b");
    for (int i = 1; i < 4; i++) {
        assert_int_equal(resume(callers[i]), i == 1 ? -ENOMSG : -ECONNABORTED);
        emberq_close(callers[i]);
    }
}

static void test_a_caller_that_dies_leaves_nothing(void **state)
{
    emberq_stats *before;
    emberq_message request;
    int status;

    assert_int_equal(emberq_stat(&before, NAME, NULL), 0);
    for (int is_behind = 0; is_behind < 2; is_behind++) {
        if (is_behind)
            send_text(*state, "alive");

        pid_t child = fork();

        if (child == 0) {
            emberq *queue;

            _exit(emberq_open(&queue, NAME, NULL) ||
                  emberq_call(queue, "dead", 4, reply, sizeof reply, NULL, 0) != -EAGAIN);
        }
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
        assert_stat(inboxes, is_behind);
        assert_stat(calls, is_behind);
        assert_stat(messages, 2 * is_behind);
        if (!is_behind)
            assert_stat(memory, before->memory);
    }
    emberq_stats_free(before);
    request = acquire_text(server, "alive");
    assert_int_equal(emberq_acquire(server, &(emberq_message){0}, 0), -EAGAIN);
    reply_text(server, &request, "a");
    assert_reply(*state, "a");
    assert_stat(messages, 0);
}

static void test_a_request_that_came_back_goes_with_its_caller_too(void **state)
{
    emberq *other = open_again();
    emberq_message requests[2];

    send_text(other, "kept");
    send_text(*state, "held");
    assert_int_equal(emberq_acquire_batch(server, requests, 2, 0), 2);
    assert_int_equal(emberq_keep(server, requests, 1), 0);
    emberq_close(server);
    server = NULL;
    assert_stat(messages, 2);
    emberq_close(other);
    assert_stat(messages, 1);

    /* The daemon has looked at the other one, and left it as it was. */
    server = open_again();
    *requests = acquire_text(server, "held");
    assert_int_equal(requests->deliveries, 2);
    emberq_close(server);
    server = NULL;
    emberq_close(*state);
    *state = open_again();
    assert_stat(messages, 0);
    assert_stat(used, 0);
}

static void test_callers_leave_room_for_servers_and_for_their_own_retries(void **state)
{
    emberq *callers[INBOXES_MAX];

    emberq_close(*state);
    *state = open_calls((emberq_options){.ring_size = 16 * RING});
    for (size_t i = 0; i < INBOXES_MAX; i++)
        assert_int_equal(emberq_call(callers[i] = open_again(), "q", 1, NULL, 0, NULL, 0), -EAGAIN);
    assert_fails(emberq_call(*state, "q", 1, NULL, 0, NULL, 0), EDQUOT, "176 callers");
    assert_non_null(strstr(emberq_error(), "an inbox for replies"));
    send_text(callers[1], "again");

    emberq_message request = acquire_text(server, "q");

    assert_int_equal(emberq_keep(server, &request, 1), 0);
    assert_null(server->file.regions[EMBERQ_RINGS + 2]); /* it maps only those that it answers */
    for (size_t i = 0; i < INBOXES_MAX; i++)
        emberq_close(callers[i]);
}

static void test_the_reply_s_size_may_lie_in_the_request(void **state)
{
    size_t word = 0x61;

    assert_int_equal(emberq_call(*state, &word, 1, NULL, 0, &word, 0), -EAGAIN);
    acquire_text(server, "a");
}

static void test_a_forged_envelope_writes_nowhere(void **state)
{
    emberq *caller = *state;

    send_text(caller, "kept");

    emberq_message kept = acquire_text(server, "kept");

    assert_int_equal(emberq_keep(server, &kept, 1), 0);

    const struct region *tray = server->file.regions[message_region(&kept)];
    const struct region *inbox = caller->caller.inbox;
    const struct envelope forgeries[] = {
        {inbox_address(tray), 1},
        {inbox_address(inbox) + 1, 1},
        {inbox_address(inbox) + EMBERQ_ADDRESS_SLOT, 1},
        {inbox_address(inbox) + EMBERQ_ADDRESS(1, 0, 0), 1},
        {inbox_address(inbox), 2},
        {inbox_address(tray), ENVELOPE_FROM_HANDLE | 1},
        {inbox_address(inbox) + 1, ENVELOPE_FROM_HANDLE | 1},
        {EMBERQ_ADDRESS(1, 1, 0), 1},
        {EMBERQ_ADDRESS(0, 255, 0), 1},
        {0, 0},
    };
    char *before = malloc(tray->length + inbox->length);

    memcpy(before, tray->data, tray->length);
    memcpy(before + tray->length, inbox->data, inbox->length);
    memset(reply, 'x', 100);
    for (size_t i = 0; i < sizeof forgeries / sizeof *forgeries; i++)
        for (size_t size = 10; size <= 100; size += 90)
            assert_int_equal(inbox_answer(&server->file, forgeries[i], reply, size), 0);
    assert_memory_equal(before, tray->data, tray->length);
    assert_memory_equal(before + tray->length, inbox->data, inbox->length);
    free(before);
    reply_text(server, &kept, "right");
    assert_reply(caller, "right");
}

static void test_a_call_waits_for_room_and_ends_with_the_queue(void **state)
{
    emberq *callers[4] = {*state, open_again(), open_again(), open_again()};

    for (int i = 0; i < 3; i++)
        assert_int_equal(emberq_call(callers[i], reply, MAX_MESSAGE, NULL, 0, NULL, 0), -EAGAIN);
    assert_fails(emberq_call(callers[3], reply, MAX_MESSAGE, NULL, 0, NULL, BRIEFLY), ETIMEDOUT,
                 "is full");
    assert_fails(resume(callers[3]), ENOMSG, "never sent");
    emberq_interrupt(callers[0]);
    assert_int_equal(emberq_resume_call(callers[0], NULL, 0, NULL, PATIENCE), -EINTR);
    assert_int_equal(emberq_seal(server), 0);
    assert_fails(emberq_call(callers[3], "", 0, NULL, 0, NULL, 0), EPIPE, "--fresh --calls");
    assert_int_equal(emberq_delete(NAME, NULL), 0);
    assert_fails(emberq_resume_call(callers[0], NULL, 0, NULL, PATIENCE), EIDRM, "deleted");
    for (int i = 1; i < 4; i++)
        emberq_close(callers[i]);
}

static void test_a_record_type_is_that_of_the_requests(void **state)
{
    emberq_close(*state);
    *state = open_calls((emberq_options){
        .record_type =
            "{\"size\":2,\"fields\":[{\"name\":\"a\",\"type\":\"int16\",\"offset\":0}]}"});
    assert_fails(emberq_call(*state, "a", 1, NULL, 0, NULL, 0), EMSGSIZE, "have 2;");
    assert_int_equal(emberq_call(*state, "abc", 3, NULL, 0, NULL, 0), -EMSGSIZE);
    send_text(*state, "ab");

    emberq_message request = acquire_text(server, "ab");

    reply_text(server, &request, "of any size");
    assert_reply(*state, "of any size");
}

static void test_the_kinds_of_queue_refuse_each_other_s_calls(void **state)
{
    emberq_options calls = {sizeof calls, .flags = EMBERQ_KIND_CALLS, .ring_size = RING};
    emberq_message message;
    emberq *other;
    void *place;
    int value = 1;

    send_text(*state, "opens no short path");
    assert_fails(emberq_push(*state, "a", 1, 0), EPROTOTYPE, "emberq call");
    assert_int_equal(emberq_push_value(*state, &value, 0), -EPROTOTYPE);
    assert_int_equal(emberq_reserve(*state, &place, 1, 0), -EPROTOTYPE);
    assert_fails(emberq_create(NAME, NULL), EEXIST, "add --calls");
    assert_int_equal(emberq_create(NAME, &calls), 0);
    emberq_close(*state);

    *state = open_fresh(RING, 1);
    push_letters(*state, "a");
    assert_fails(emberq_call(*state, "a", 1, NULL, 0, NULL, 0), EPROTOTYPE, "--calls");
    assert_fails(emberq_open(&other, NAME, &calls), EPROTOTYPE, "--calls");
    assert_fails(emberq_create(NAME, &calls), EEXIST, "leave out --calls");
    assert_int_equal(emberq_acquire(*state, &message, 0), 0);
    assert_fails(emberq_reply(*state, &message, "b", 1), EPROTOTYPE, "--calls");
    assert_int_equal(emberq_ack(*state, &message), 0);

    calls.flags |= EMBERQ_KIND_LOG;
    assert_fails(emberq_create("both", &calls), EINVAL, "a log takes no calls");
}

static void test_bad_arguments_send_nothing_and_settle_nothing(void **state)
{
    assert_fails(emberq_call(NULL, "a", 1, NULL, 0, NULL, 0), EINVAL, "handle is NULL");
    assert_fails(emberq_call(*state, NULL, 1, NULL, 0, NULL, 0), EINVAL, "request is NULL");
    assert_fails(emberq_call(*state, "a", 1, NULL, 1, NULL, 0), EINVAL, "reply is NULL");
    assert_int_equal(resume(*state), -ENOMSG);
    assert_stat(pushed, 0);
    send_text(*state, "q");

    emberq_message request = acquire_text(server, "q");

    assert_fails(emberq_reply(server, NULL, "a", 1), EINVAL, "request is NULL");
    assert_fails(emberq_reply(server, &request, NULL, 1), EINVAL, "reply is NULL");
    assert_fails(emberq_reply(server, &request, reply, UINT32_MAX), EMSGSIZE, "fixed limit");
    assert_int_equal(emberq_reply(*state, &request, "a", 1), -EINVAL);
    assert_int_equal(emberq_ack(*state, &request), -EINVAL);
    assert_int_equal(resume(*state), -EAGAIN);
    assert_int_equal(emberq_reply(server, &request, NULL, 0), 0);
    assert_reply(*state, "");
}

static void test_numbers_wrap(void **state)
{
    emberq *caller = *state;

    for (int i = 0; i < 5; i++) {
        send_text(caller, "q");

        emberq_message request = acquire_text(server, "q");

        reply_text(server, &request, i % 2 ? "odd" : "even");
        assert_reply(caller, i % 2 ? "odd" : "even");
        if (i == 0) {
            caller->caller.number = UINT32_MAX - 1;
            caller->caller.inbox->box.chunks->high = EMBERQ_ANSWER_STAMP(UINT32_MAX - 1, 0);
        }
    }
    assert_int_equal(caller->caller.number, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        calls_test(test_each_caller_gets_its_own_reply_in_any_order),
        calls_test(test_requests_and_replies_of_every_size_come_whole),
        calls_test(test_a_reply_that_is_too_large_gives_its_size),
        calls_test(test_a_late_reply_reaches_no_later_call),
        calls_test(test_an_answer_that_was_never_collected_reaches_no_later_call),
        calls_test(test_another_server_answers_for_a_dead_one),
        calls_test(test_a_request_that_is_handled_twice_is_answered_once),
        calls_test(test_a_request_that_leaves_with_no_reply_aborts_its_call),
        calls_test(test_batches_peeks_and_trays_hide_the_envelope),
        calls_test(test_a_caller_that_dies_leaves_nothing),
        calls_test(test_a_request_that_came_back_goes_with_its_caller_too),
        calls_test(test_callers_leave_room_for_servers_and_for_their_own_retries),
        calls_test(test_the_reply_s_size_may_lie_in_the_request),
        calls_test(test_a_forged_envelope_writes_nowhere),
        calls_test(test_a_call_waits_for_room_and_ends_with_the_queue),
        calls_test(test_a_record_type_is_that_of_the_requests),
        calls_test(test_the_kinds_of_queue_refuse_each_other_s_calls),
        calls_test(test_bad_arguments_send_nothing_and_settle_nothing),
        calls_test(test_numbers_wrap),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
