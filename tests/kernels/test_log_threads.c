/* What kernels write to a log, and that their last line is there whatever becomes of them. */
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <emberq/detail/log_write.h>

#include "kernels/rig.h"

/* On the host back end lanes go alone, unless a test asks for the code that a GPU runs. */
#ifndef EMBERQ_GPU_COMPILER
static int goes_by_waves;

static void log_either_way(const emberq_gpu *log, const struct emberq_log_site *site,
                           const struct emberq_log_argument *arguments, emberq_u32 count)
{
    int lengths[EMBERQ_LOG_MOST_ARGUMENTS];

    if (goes_by_waves)
        emberq_log_write(log, site, arguments, lengths, count,
                         EMBERQ_LOG_PLACE(emberq_block_index(), emberq_block_thread()));
    else
        emberq_host_log(log, site, arguments, count);
}
#define emberq_host_log log_either_way
#endif

#include "support/story.h"

#define CELLS 256U
#define STEPS 1000U
#define BLOCKS 3U
#define THREADS 100U
#define LONG_TEXT 300U
#define KERNEL_FAILED 3 /* as an exit status */

struct job {
    emberq_gpu logs[2];
    char *text;
    const char *null;
    emberq_u32 *count;
};

static emberq_port *ports[2];
static struct job task;
static char letters[LONG_TEXT]; /* with no NUL */

static int open_ports(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        ports[i] = log_fresh(i ? "other" : LOG, 32 * CELLS);
        task.logs[i] = emberq_port_gpu(ports[i]);
    }
    for (uint32_t i = 0; i < LONG_TEXT; i++)
        letters[i] = (char)('a' + i % 26);
    task.text = (char *)rig_upload(letters, sizeof letters);
    task.count = (emberq_u32 *)rig_allocate(sizeof *task.count);
    return 0;
}

static int close_ports(void **state)
{
    (void)state;
    emberq_port_close(ports[0]);
    emberq_port_close(ports[1]);
    emberq_device_free(task.text);
    emberq_device_free(task.count);
    return 0;
}

static uint32_t task_count(void)
{
    uint32_t count = 0;

    assert_done(emberq_stream_copy(stream, &count, task.count, sizeof count));
    return count;
}

/* Arguments */

EMBERQ_KERNEL(log_each_type, struct job, job)
{
    emberq_gpu log = job.logs[0];

    EMBERQ_LOG(log, "none, 100%%\n");
    EMBERQ_LOG(log, "%hhd %hhu %hd %hu %d %u %c %d", (signed char)-128, (unsigned char)255,
               (short)-32768, (unsigned short)65535, INT32_MIN, UINT32_MAX, 'q', log.size > 0);
    EMBERQ_LOG(log, "%ld %lu %lld %#llx %zu", INT64_MIN, UINT64_MAX, -1LL, 1ULL << 63, sizeof(int));
    EMBERQ_LOG(log, "%g %+08.2f %e", 0.1f, -2.5, 1e300);
    EMBERQ_LOG(log, "%p %p", (void *)0x1234, (int *)NULL);
    EMBERQ_LOG(log, "%d %d %d %d %d %d %d %d %d %d %d %d %d %d %g %s", 1, 2, 3, 4, 5, 6, 7, 8, 9,
               10, 11, 12, 13, 14, 15.5, "sixteen");
}

static void every_type_of_argument_arrives(void **state)
{
    (void)state;
    rig_run(log_each_type, 1, 1, &task);
    assert_kept("none, 100%|"
                "-128 255 -32768 65535 -2147483648 4294967295 q 1|"
                "-9223372036854775808 18446744073709551615 -1 0x8000000000000000 4|"
                "0.1 -0002.50 1.000000e+300|"
                "0x1234 (nil)|"
                "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15.5 sixteen|");
}

EMBERQ_KERNEL(log_strings, struct job, job)
{
    emberq_gpu log = job.logs[0];
    char *wild = (char *)8;
    char own[] = {'o', 'w', (char)('n' + emberq_grid_thread()), '\0'};

    EMBERQ_LOG(log, "[%s] [%s] [%-5s]", "", job.null, own);
    EMBERQ_LOG(log, "%p [%.0s] %*.*s", wild, wild, 4, 3, job.text + LONG_TEXT - 3);
    EMBERQ_LOG(log, "%s", job.text);
    job.text[EMBERQ_LOG_MOST_TEXT + 1] = '\0';
    for (int skipped = 0; skipped < 2; skipped++)
        EMBERQ_LOG(log, "%s", job.text + skipped);
}

static void strings_are_copied_and_read_no_further_than_printf_would(void **state)
{
    struct story expected = {0, ""};

    (void)state;
    rig_run(log_strings, 1, 1, &task);
    story_add(&expected, "[] [(null)] [own  ]|0x8 []  lmn|%.255s...|%.255s...|%.255s|", letters,
              letters, letters + 1);
    assert_kept(expected.text);
}

EMBERQ_KERNEL(check_and_count, struct job, job)
{
    emberq_u32 calls = 0;
    emberq_u32 held = EMBERQ_CHECK(job.logs[0], job.text[0] & 0x60, "never %u", calls += 1000);

    held += EMBERQ_CHECK(job.logs[0], ++calls % 2 == 0, "after %u", calls);
    held += EMBERQ_CHECK(job.logs[0], !job.text, "");
    EMBERQ_LOG(job.logs[0], "%u", calls += 100);
    *job.count = calls + 10 * held;
}

static void a_check_has_its_condition_s_value_and_logs_a_failure(void **state)
{
    (void)state;
    rig_run(check_and_count, 1, 1, &task);
    assert_int_equal(task_count(), 111);
    assert_kept("check failed: ++calls % 2 == 0: after 1|check failed: !job.text|101|");
}

static void a_port_that_is_off_evaluates_only_conditions(void **state)
{
    emberq_port *off = log_port(NULL);

    (void)state;
    task.logs[0] = emberq_port_gpu(off);
    rig_run(check_and_count, 1, 1, &task);
    assert_int_equal(task_count(), 11);
    emberq_port_close(off);
    assert_kept("");
}

/* Lanes */

#define ROUNDS 3U

/* 0 for a lane that keeps quiet. */
EMBERQ_DEVICE_FN emberq_u32 length_for(emberq_u64 thread, emberq_u32 round)
{
    return rig_hash(thread, round) % 4 ? 1 + rig_hash(round, thread) % 90 : 0;
}

enum {
    DIVERGENT_LINE = __LINE__ + 12
};

EMBERQ_KERNEL(log_divergently, struct job, job)
{
    emberq_u64 thread = emberq_grid_thread();
    emberq_gpu log = job.logs[thread % 3 == 0];

    for (emberq_u32 round = 0; round < ROUNDS; round++) {
        int length = (int)length_for(thread, round);

        if (length % 2)
            EMBERQ_LOG(log, "%lu %u %.*s", thread, round, length, job.text + round);
        else if (length)
            EMBERQ_LOG(log, "%lu %u %d", thread, round, length);
    }
}

static uint32_t skip_quiet(uint64_t thread, uint32_t round)
{
    while (round < ROUNDS && !length_for(thread, round))
        round++;
    return round;
}

static void check_divergent_line(const emberq_log_record *record, uint64_t thread, uint32_t round)
{
    int length = (int)length_for(thread, round);
    char text[200];

    if (length % 2)
        snprintf(text, sizeof text, "%lu %u %.*s", thread, round, length, letters + round);
    else
        snprintf(text, sizeof text, "%lu %u %d", thread, round, length);
    assert_string_equal(record->text, text);
    assert_string_equal(record->file, "test_log_threads.c");
    assert_int_equal(record->line, DIVERGENT_LINE + (length % 2 ? 0 : 2));
    assert_int_equal(record->pid, getpid());
}

static void divergent_lanes_write_their_own_lines_to_their_own_ports(void **state)
{
    uint32_t rounds[BLOCKS * THREADS] = {0};
    const emberq_log_record *record;

    (void)state;
    rig_run(log_divergently, BLOCKS, THREADS, &task);
    for (int port = 0; port < 2; port++) {
        emberq_log_reader *reader = log_reader(port ? "other" : LOG, 0);

        while (emberq_log_read(reader, &record, 0) == 0) {
            uint64_t thread = (uint64_t)record->block * THREADS + record->thread;

            assert_int_equal(record->event, EMBERQ_LOG_LINE);
            assert_true(record->thread < THREADS && thread < COUNT(rounds));
            assert_int_equal(thread % 3 == 0, port);
            rounds[thread] = skip_quiet(thread, rounds[thread]);
            check_divergent_line(record, thread, rounds[thread]++);
        }
        emberq_log_reader_close(reader);
    }
    for (uint32_t thread = 0; thread < COUNT(rounds); thread++)
        assert_int_equal(skip_quiet(thread, rounds[thread]), ROUNDS);
}

#ifndef EMBERQ_GPU_COMPILER
static void so_they_do_when_waves_take_their_tickets_together(void **state)
{
    goes_by_waves = 1;
    divergent_lanes_write_their_own_lines_to_their_own_ports(state);
    goes_by_waves = 0;
}
#else
__global__ void log_place(emberq_gpu log)
{
    EMBERQ_LOG(log, "%u %u", blockIdx.x + 2 * blockIdx.y + 6 * blockIdx.z,
               threadIdx.x + 5 * threadIdx.y + 15 * threadIdx.z);
}

static void places_in_three_dimensions_count_along_x_first(void **state)
{
    emberq_log_reader *reader = log_reader(LOG, 0);
    const emberq_log_record *record;
    uint32_t lines = 0;

    (void)state;
    log_place<<<dim3(2, 3, 4), dim3(5, 3, 2), 0, stream>>>(task.logs[0]);
    rig_wait();
    for (; emberq_log_read(reader, &record, 0) == 0; lines++) {
        char place[40];

        snprintf(place, sizeof place, "%ld %u", record->block, record->thread);
        assert_string_equal(record->text, place);
    }
    assert_int_equal(lines, 24 * 30);
    emberq_log_reader_close(reader);
}
#endif

/* The host */

EMBERQ_KERNEL(log_once, struct job, job)
{
    EMBERQ_LOG(job.logs[0], "kernel");
}

static void the_host_s_lines_stand_between_its_kernels(void **state)
{
    emberq_log_reader *reader = log_reader(LOG, 0);
    const emberq_log_record *record;

    (void)state;
    for (int launch = 1; launch <= 2; launch++) {
        EMBERQ_LOG(task.logs[0], "launch %d", launch);
        rig_run(log_once, 1, 2, &task);
        assert_false(EMBERQ_CHECK(task.logs[0], !launch, "%s %.1Lf", "done", 0.5L));
    }
    assert_kept("launch 1|kernel|kernel|check failed: !launch: done 0.5|"
                "launch 2|kernel|kernel|check failed: !launch: done 0.5|");
    assert_int_equal(emberq_log_read(reader, &record, 0), 0);
    assert_int_equal(record->block, -1);
    assert_int_equal(record->thread, syscall(SYS_gettid));
    emberq_log_reader_close(reader);
}

/* Last lines */

struct scene {
    emberq_gpu log;
    emberq_u32 *is_released;
    int has_stuck_wave;
    int traps;
};

EMBERQ_DEVICE_FN void stop_in_mid_write(emberq_gpu log)
{
    struct emberq_log_side side = {(struct emberq_log_state *)log.state,
                                   (struct emberq_log_entry *)log.data, log.salt,
                                   (emberq_u32)log.size};

    emberq_log_begin(side, 2, "", 1, 1, EMBERQ_LOG_INTEGER, EMBERQ_LOG_WORD_ARGUMENTS + 1, 0);
}

EMBERQ_DEVICE_FN void trap(void)
{
#ifdef __CUDA_ARCH__
    __trap();
#else
    __builtin_trap();
#endif
}

/* The host back end's lanes run in order, so there the line must be safe from the next lane too. */
#ifdef EMBERQ_GPU_COMPILER
#define TRAPPING_LANE 0
#else
#define TRAPPING_LANE 1
#endif

/* In two waves. Nothing after the last line flushes it: no fence, and no end of the kernel. */
EMBERQ_KERNEL(come_to_grief, struct scene, scene)
{
    emberq_u64 thread = emberq_grid_thread();
    emberq_u64 width = emberq_grid_threads() / 2;

    for (emberq_u32 step = 1; step <= STEPS && thread == 0; step++)
        EMBERQ_LOG(scene.log, "step %u", step);
    emberq_block_sync();
    if (thread < width && scene.has_stuck_wave)
        stop_in_mid_write(scene.log);
    emberq_block_sync();
    if (thread == width)
        EMBERQ_LOG(scene.log, "last");
    if (thread == width + TRAPPING_LANE && scene.traps)
        trap();
    if (thread > width)
        return;
    for (emberq_u64 since = emberq_raw_clock();
         !emberq_atomic_load(scene.is_released, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM) &&
         emberq_raw_clock() - since < 2 * PATIENCE;)
        emberq_gpu_sleep(100000);
}

/* Returns the word that ends the hang. */
static uint32_t *scene_start(emberq_port *port, int has_stuck_wave, int traps)
{
    void *address;
    uint32_t *is_released = (uint32_t *)rig_map(&address, sizeof *is_released);
    struct scene scene = {emberq_port_gpu(port), (emberq_u32 *)address, has_stuck_wave, traps};

    rig_start(come_to_grief, 1, 2 * device.wave_width, &scene);
    return is_released;
}

static void assert_last_lines(int has_stuck_wave, const char *end)
{
    uint32_t stuck = has_stuck_wave ? device.wave_width : 0;
    uint32_t overwritten = STEPS + stuck + 1 - CELLS;
    struct story expected = {0, ""};

    story_add(&expected, "missed %u|", overwritten);
    for (uint32_t step = overwritten + 1; step <= STEPS; step++)
        story_add(&expected, "step %u|", step);
    if (stuck)
        story_add(&expected, "missed %u|", stuck);
    story_add(&expected, "last|%s", end);
    assert_kept(expected.text);
}

static void follow_until(uint32_t event, const char *text)
{
    emberq_log_reader *follower = log_reader(LOG, 1);
    const emberq_log_record *record;

    do
        assert_int_equal(emberq_log_read(follower, &record, PATIENCE), 0);
    while (record->event != event || strcmp(record->text, text) != 0);
    emberq_log_reader_close(follower);
}

static void the_last_line_is_there_during_a_hang(void **state)
{
    (void)state;
    for (int has_stuck_wave = 0; has_stuck_wave < 2; has_stuck_wave++) {
        emberq_port *port = log_fresh(LOG, CELLS);
        uint32_t *is_released = scene_start(port, has_stuck_wave, 0);

        follow_until(EMBERQ_LOG_LINE, "last");
        assert_last_lines(has_stuck_wave, "");
        __atomic_store_n(is_released, 1, __ATOMIC_RELAXED);
        rig_wait();
        emberq_port_close(port);
        assert_last_lines(has_stuck_wave, "ended|");
        rig_unmap(is_released);
    }
}

/* NVIDIA's runtime reports a trap, and the others end the process. */
static int be_the_victim(const char *fate, const char *wave)
{
    const struct rlimit no_core = {0, 0};

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &no_core);
    assert_done(emberq_device_describe(&device));
    assert_done(emberq_stream_create(&stream));
    scene_start(log_port(LOG), strcmp(wave, "stuck") == 0, strcmp(fate, "trap") == 0);
    _exit(emberq_stream_wait(stream) ? KERNEL_FAILED : 0);
}

/* By its name in the build, where a script may stand for it that knows how to start it. */
static pid_t start_victim(const char *fate, int has_stuck_wave)
{
    const char *build = getenv("EMBERQ_BUILD");
    char path[4096];
    const char *arguments[] = {path, fate, has_stuck_wave ? "stuck" : "whole", NULL};
    pid_t victim;

    snprintf(path, sizeof path, "%s/tests/kernels/%s", build ? build : "build",
             program_invocation_short_name);
    log_create(LOG, CELLS);
    assert_int_equal(posix_spawn(&victim, path, NULL, NULL, (char **)arguments, environ), 0);
    return victim;
}

static int await_death(pid_t victim)
{
    int status;

    assert_int_equal(waitpid(victim, &status, 0), victim);
    follow_until(EMBERQ_LOG_DIED, "");
    return status;
}

static void the_last_line_is_there_after_a_trap(void **state)
{
    (void)state;
    for (int has_stuck_wave = 0; has_stuck_wave < 2; has_stuck_wave++) {
        int status = await_death(start_victim("trap", has_stuck_wave));

        assert_true(WIFSIGNALED(status) || WEXITSTATUS(status) == KERNEL_FAILED);
        assert_last_lines(has_stuck_wave, "died|");
    }
}

static void the_last_line_is_there_after_sigkill(void **state)
{
    (void)state;
    for (int has_stuck_wave = 0; has_stuck_wave < 2; has_stuck_wave++) {
        pid_t victim = start_victim("hang", has_stuck_wave);

        follow_until(EMBERQ_LOG_LINE, "last");
        assert_int_equal(kill(victim, SIGKILL), 0);
        assert_int_equal(await_death(victim), SIGKILL);
        assert_last_lines(has_stuck_wave, "died|");
    }
}

#define with_ports(function) cmocka_unit_test_setup_teardown(function, open_ports, close_ports)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        with_ports(every_type_of_argument_arrives),
        with_ports(strings_are_copied_and_read_no_further_than_printf_would),
        with_ports(a_check_has_its_condition_s_value_and_logs_a_failure),
        with_ports(a_port_that_is_off_evaluates_only_conditions),
        with_ports(divergent_lanes_write_their_own_lines_to_their_own_ports),
#ifndef EMBERQ_GPU_COMPILER
        with_ports(so_they_do_when_waves_take_their_tickets_together),
#else
        with_ports(places_in_three_dimensions_count_along_x_first),
#endif
        with_ports(the_host_s_lines_stand_between_its_kernels),
        cmocka_unit_test(the_last_line_is_there_during_a_hang),
        cmocka_unit_test(the_last_line_is_there_after_a_trap),
        cmocka_unit_test(the_last_line_is_there_after_sigkill),
    };

    unsetenv("EMBERQ_LOG");
    return argc == 3 ? be_the_victim(argv[1], argv[2]) : rig_main(tests, COUNT(tests), 1);
}
