/* The host's half of a pop port, with the test as its device. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handle.h"
#include "common/clock.h"
#include "library/checks.h"
#include "library/stand_in.h"

#define wait_until(condition)                                                                      \
    for (int64_t since_ = monotonic_ns(); !(condition); sched_yield())                             \
    assert_true(monotonic_ns() - since_ < PATIENCE)

static struct stand_in open_device(uint32_t prefetch)
{
    emberq_port_options options = {sizeof options, .prefetch = prefetch};
    struct stand_in device;

    assert_int_equal(stand_in_open(&device, NAME, &options, &bare_runtime), 0);
    return device;
}

/* Draws the next ticket, whose cell must have these bytes. */
static uint64_t assert_next_cell(struct stand_in *device, const char *bytes, uint64_t size,
                                 uint64_t earlier)
{
    wait_until(stand_in_waiting(device));

    uint64_t ticket = device->next++;
    struct emberq_cell cell = stand_in_cell(device, ticket);
    const struct emberq_entry *entry = stand_in_entry(device, ticket);
    const char *arena = (const char *)device->gpu.data + EMBERQ_TRAY_ARENA(device->gpu.size);
    struct emberq_chunk expected[EMBERQ_CELL_CHUNKS] = {{0}};

    if (size <= EMBERQ_CELL_BYTES)
        memcpy(expected, bytes, size);
    assert_int_equal(cell.head.low, emberq_cell_check(&cell, ticket));
    assert_int_equal(cell.head.high, entry->offset / 16 << 32 | earlier << 24 | size);
    assert_memory_equal(cell.chunks, expected, emberq_cell_chunks(size) * sizeof *expected);
    assert_int_equal(entry->size, size);
    assert_memory_equal(arena + entry->offset, bytes, size);
    return ticket;
}

static void every_ticket_has_its_cell(void **state)
{
    struct stand_in device = open_device(4);
    char bytes[100];

    for (size_t size = sizeof bytes; size-- > 0;) {
        for (size_t i = 0; i < size; i++)
            bytes[i] = (char)(128 + size + i);
        assert_int_equal(emberq_push(*state, bytes, size, PATIENCE), 0);
        stand_in_mark(&device, assert_next_cell(&device, bytes, size, 0), EMBERQ_MARK_NACK);
        stand_in_mark(&device, assert_next_cell(&device, bytes, size, 1), EMBERQ_MARK_ACK);
        assert_int_equal(stand_in_part(&device, EMBERQ_PLANE_SMALLEST, 0)->low, size);
        assert_int_equal(stand_in_region(&device)->largest, sizeof bytes - 1);
    }
    emberq_port_close(device.port);
    assert_drains_as(*state, "");
}

static void a_message_that_has_come_back_too_often_has_no_cell(void **state)
{
    struct stand_in device = open_device(4);

    assert_int_equal(emberq_push(*state, "a", 1, 0), 0);
    for (uint32_t earlier = 0; earlier <= EMBERQ_ABOUT_EARLIER_MAX; earlier++)
        stand_in_mark(&device, assert_next_cell(&device, "a", 1, earlier), EMBERQ_MARK_NACK);
    wait_until(stand_in_waiting(&device));

    struct emberq_cell cell = stand_in_cell(&device, device.next);

    assert_int_not_equal(cell.head.low, emberq_cell_check(&cell, device.next));
    assert_int_equal(stand_in_entry(&device, device.next)->owner >> 32, 256);
    emberq_port_close(device.port);
}

static void damage_to_a_cell_or_an_entry_is_not_offered_again(void **state)
{
    struct stand_in device = open_device(4);

    assert_int_equal(emberq_push(*state, "sound", 5, 0), 0);

    uint64_t ticket = assert_next_cell(&device, "sound", 5, 0);

    stand_in_part(&device, EMBERQ_PLANE_HEADS, ticket)->high = EMBERQ_ABOUT(3, 7, 0);
    stand_in_part(&device, EMBERQ_PLANE_CHUNKS, ticket)->low = 1;
    stand_in_entry(&device, ticket)->size = 1UL << 40;
    stand_in_entry(&device, ticket)->owner |= 9UL << 32;
    stand_in_mark(&device, ticket, EMBERQ_MARK_NACK);
    assert_next_cell(&device, "sound", 5, 1);
    emberq_port_close(device.port);
}

static void what_another_port_left_gets_a_cell_with_its_count(void **state)
{
    struct stand_in first = open_device(4);

    push_letters(*state, "ab");
    stand_in_mark(&first, assert_next_cell(&first, "a", 1, 0), EMBERQ_MARK_TAKEN);
    assert_next_cell(&first, "b", 1, 0);
    emberq_port_close(first.port);

    struct stand_in second = open_device(4);

    assert_next_cell(&second, "a", 1, 1);
    assert_next_cell(&second, "b", 1, 0);
    emberq_port_close(second.port);
}

static bool holds_in_a_child(bool (*condition)(void *), void *argument)
{
    int status = 1;
    pid_t child = fork();

    if (!child)
        _exit(!condition(argument));
    assert_int_equal(waitpid(child, &status, 0), child);
    return status == 0;
}

static bool is_unmapped(void *page)
{
    unsigned char resident;

    return mincore(page, 1, &resident) != 0;
}

static bool refuses_to_seal(void *port)
{
    return emberq_port_seal(port) == -EBADF;
}

static void a_child_has_no_cells(void **state)
{
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool can_withhold = madvise(page, 1, MADV_DONTFORK) == 0 && holds_in_a_child(is_unmapped, page);

    (void)state;
    assert_int_equal(munmap(page, 1), 0);
    if (!can_withhold)
        skip_because("MADV_DONTFORK is ignored here, as under qemu");

    struct stand_in device = open_device(4);
    void *cells = stand_in_part(&device, EMBERQ_PLANE_HEADS, 0);

    assert_true(holds_in_a_child(is_unmapped, cells));
    assert_false(is_unmapped(cells));
    emberq_port_close(device.port);
}

static void a_child_cannot_seal(void **state)
{
    struct stand_in device = open_device(4);

    (void)state;
    assert_true(holds_in_a_child(refuses_to_seal, device.port));
    emberq_port_close(device.port);
}

static void any_port_can_seal_until_it_is_closed(void **state)
{
    emberq *queue = open_fresh(RING, 3);
    struct stand_in in = open_device(4);
    struct bare_port out;

    (void)state;
    assert_int_equal(bare_port_open(&out, NAME, EMBERQ_PUSH, 0), 0);
    assert_fails(emberq_port_seal(NULL), EINVAL, "NULL");
    assert_int_equal(emberq_port_seal(out.port), 0);
    assert_int_equal(emberq_port_seal(in.port), 0);
    emberq_port_finish(in.port);
    assert_stat(sealed, 0);
    assert_int_equal(emberq_port_seal(in.port), 0);
    assert_stat(sealed, 1);

    bare_port_push(&out, "a");
    assert_drains_as(queue, "a1");
    assert_stat(ended, 0);
    emberq_port_finish(out.port);
    assert_stat(ended, 1);

    assert_int_equal(emberq_delete(NAME, NULL), 0);
    assert_fails(emberq_port_seal(out.port), EIDRM, "deleted");
    emberq_port_close(in.port);
    emberq_port_close(out.port);
    emberq_close(queue);
}

static void a_busy_port_tells_its_kernels_and_never_sleeps(void **state)
{
    emberq *queue = *state;
    emberq_options busy = {sizeof busy, .flags = EMBERQ_BUSY_POLL};
    emberq_port_options options = {sizeof options, .queue = &busy};
    struct stand_in device;
    emberq_port *out;

    assert_int_equal(stand_in_open(&device, NAME, &options, &bare_runtime), 0);
    assert_int_equal(device.gpu.salt & EMBERQ_EXTRA_FLAGS, EMBERQ_EXTRA_BUSY_POLL);

    uint32_t bell = load_acquire(&queue->file.shared->readable);

    assert_int_equal(emberq_push(queue, "a", 1, 0), 0);

    uint64_t ticket = assert_next_cell(&device, "a", 1, 0);

    assert_int_equal(emberq_wait_empty(queue, BRIEFLY), -ETIMEDOUT);
    stand_in_mark(&device, ticket, EMBERQ_MARK_ACK);
    assert_int_equal(emberq_wait_empty(queue, PATIENCE), 0);
    assert_int_equal(load_acquire(&queue->file.shared->readable), bell);
    emberq_port_close(device.port);

    assert_int_equal(emberq_port_open_with(&out, NAME, EMBERQ_PUSH, &options, &bare_runtime), 0);
    assert_int_equal(emberq_port_gpu(out).arena, EMBERQ_EXTRA_BUSY_POLL);
    emberq_port_close(out);
    device = open_device(0);
    assert_int_equal(device.gpu.salt & EMBERQ_EXTRA_FLAGS, 0);
    emberq_port_close(device.port);
}

/* Whether each has about a third of the tasks or more, once both have given up what they must. */
static bool is_split_fairly(struct stand_in *first, struct stand_in *second, uint64_t tasks)
{
    stand_in_return_recalled(first);
    stand_in_return_recalled(second);
    return stand_in_waiting(first) + stand_in_waiting(second) == tasks &&
           stand_in_waiting(first) >= tasks / 3 && stand_in_waiting(second) >= tasks / 3;
}

static void two_ports_share_slow_tasks_in_any_order(void **state)
{
    static const char tasks[40];

    enum {
        SINGLY,
        IN_A_BATCH,
        BEFORE_THE_PORTS,
        ORDERS
    };
    (void)state;
    for (int order = 0; order < ORDERS; order++) {
        emberq *queue = open_fresh(RING, 1);

        if (order == BEFORE_THE_PORTS)
            assert_int_equal(emberq_push_records(queue, tasks, 1, 40, 0), 40);

        struct stand_in first = open_device(0);

        wait_until(stand_in_waiting(&first) == (order == BEFORE_THE_PORTS ? 40 : 0));

        struct stand_in second = open_device(0);

        if (order == IN_A_BATCH)
            assert_int_equal(emberq_push_records(queue, tasks, 1, 40, 0), 40);
        for (int i = 0; order == SINGLY && i < 40; i++)
            assert_int_equal(emberq_push(queue, tasks, 1, 0), 0);
        wait_until(is_split_fairly(&first, &second, 40));
        emberq_port_close(first.port);
        emberq_port_close(second.port);
        assert_stat(messages, 40);
        emberq_close(queue);
    }
}

static void only_a_running_port_with_the_default_prefetch_takes_part(void **state)
{
    struct stand_in chosen = open_device(1024);
    struct stand_in usual = open_device(0);

    (void)state;
    assert_int_equal(GET(&stand_in_region(&chosen)->load), 0);
    assert_int_not_equal(GET(&stand_in_region(&usual)->load), 0);
    emberq_port_stop(usual.port);
    wait_until(!GET(&stand_in_region(&usual)->load));
    emberq_port_close(chosen.port);
    emberq_port_close(usual.port);
}

static int maps_left;
static int mapped;

static const char *map_a_few(void *context, int device, void *memory, size_t size,
                             uint64_t *address)
{
    if (!maps_left--)
        return "no more";
    mapped++;
    return bare_map(context, device, memory, size, address);
}

static void count_unmap(void *context, void *memory)
{
    (void)context, (void)memory;
    mapped--;
}

static void a_port_unregisters_all_that_it_registered(void **state)
{
    emberq_runtime runtime = bare_runtime;
    emberq_port *port;

    (void)state;
    runtime.map = map_a_few;
    runtime.unmap = count_unmap;
    for (int allowed = 0; allowed < 3; allowed++) {
        maps_left = allowed;
        assert_fails(emberq_port_open_with(&port, NAME, EMBERQ_POP, NULL, &runtime), ENODEV,
                     "no more");
        assert_int_equal(mapped, 0);
    }
    maps_left = 3;
    assert_int_equal(emberq_port_open_with(&port, NAME, EMBERQ_POP, NULL, &runtime), 0);
    emberq_port_close(port);
    assert_int_equal(mapped, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        queue_test(every_ticket_has_its_cell),
        queue_test(a_message_that_has_come_back_too_often_has_no_cell),
        queue_test(damage_to_a_cell_or_an_entry_is_not_offered_again),
        queue_test(what_another_port_left_gets_a_cell_with_its_count),
        queue_test(a_child_has_no_cells),
        queue_test(a_child_cannot_seal),
        queue_test(any_port_can_seal_until_it_is_closed),
        queue_test(a_busy_port_tells_its_kernels_and_never_sleeps),
        queue_test(two_ports_share_slow_tasks_in_any_order),
        queue_test(only_a_running_port_with_the_default_prefetch_takes_part),
        queue_test(a_port_unregisters_all_that_it_registered),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
