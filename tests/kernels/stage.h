/*
 * Runs the device code one access at a time, in the order that a test chooses. Include it in place
 * of <emberq/gpu.h>: it stands between that code and the calls of platform.h.
 *
 * Each wave is a kernel on the host back end that runs one errand. Either the test runs or one wave
 * does, and nobody sleeps, so a run is the same every time.
 */
#pragma once

#include <semaphore.h>
#include <stdbool.h>
#include <string.h>

#include <emberq/detail/platform.h>

enum access {
    LOAD,
    STORE,
    MODIFY,
    COPY, /* of a FIFO's item */
    PAUSE /* between two rounds */
};

static const char *without = ""; /* the guard that is switched off */

static void stage_before(enum access access, const volatile void *word);

#undef EMBERQ_GUARD
#define EMBERQ_GUARD(name) (strcmp(without, #name) != 0)

#define emberq_raw_load(word, ...) (stage_before(LOAD, word), emberq_raw_load(word, __VA_ARGS__))
#define emberq_raw_poll(to, from) (stage_before(LOAD, from), emberq_raw_poll(to, from))
#define emberq_raw_poll32(to, from) (stage_before(LOAD, from), emberq_raw_poll32(to, from))
#define emberq_raw_poll_chunk(to, from) (stage_before(LOAD, from), emberq_raw_poll_chunk(to, from))
#define emberq_raw_fetch(to, from) (stage_before(LOAD, from), emberq_raw_fetch(to, from))
#define emberq_raw_store(word, ...) (stage_before(STORE, word), emberq_raw_store(word, __VA_ARGS__))
#define emberq_raw_update(operation, word, ...)                                                    \
    (stage_before(MODIFY, word), emberq_raw_update(operation, word, __VA_ARGS__))
#define emberq_raw_modify(operation, word, ...)                                                    \
    (stage_before(MODIFY, word), emberq_raw_modify(operation, word, __VA_ARGS__))
#define emberq_raw_sleep(nanoseconds) ((void)(nanoseconds), stage_before(PAUSE, NULL))

#include "kernels/rig.h"

#define STAGE_WAVES 12
#define STAGE_LANES 2
#define UNFINISHED 1 /* as a result */

struct wave {
    int errand;
    emberq_stream stream;
    sem_t may_go;
    bool is_cut_off;
    unsigned accesses;

    /* What it is about to do. */
    enum access access;
    const volatile void *word;

    /* What its first lane has got. */
    int result;
    uint32_t deliveries;
    struct emberq_chunk buffers[STAGE_LANES];
};

static struct wave waves[STAGE_WAVES], *running;
static unsigned wave_count;
static unsigned most_accesses; /* a wave that makes so many is wedged */
static sem_t has_stopped;
static const char *stage_error; /* the first, by its name in docs/model.md */

/* The includer's: it sets the scene, runs one lane's errand, and audits as the model does. */
static void scene_open(uint32_t setting);
static int scene_call(struct wave *wave, struct emberq_chunk *buffer);
static void scene_close(void);

#define require(condition, error) stage_note((condition) ? NULL : #error)

static void stage_note(const char *error)
{
    stage_error = stage_error ? stage_error : error;
}

static void stage_stop(struct wave *wave)
{
    running = NULL;
    sem_post(&has_stopped);
    while (sem_wait(&wave->may_go) < 0) {
    }
}

static void stage_before(enum access access, const volatile void *word)
{
    struct wave *wave = running;

    if (!wave || (access == PAUSE && emberq_wave_lane() > 0))
        return;
    wave->access = access;
    wave->word = word;
    stage_stop(wave);
    if (wave->is_cut_off)
        emberq_host_sync(0); /* a misuse, for which the back end ends the kernel where it stands */
}

EMBERQ_KERNEL(stage_kernel, unsigned, index)
{
    struct wave *wave = &waves[index];
    emberq_u64 lanes = emberq_wave_active();
    int result = scene_call(wave, &wave->buffers[emberq_wave_lane()]);

    emberq_host_sync(lanes);
    if (emberq_wave_lane() == 0) {
        wave->result = result;
        running = NULL;
        sem_post(&has_stopped);
    }
}

static void stage_await(void)
{
    while (sem_wait(&has_stopped) < 0) {
    }
}

static bool is_calling(const struct wave *wave)
{
    return wave->result == UNFINISHED && !wave->is_cut_off;
}

/* The new wave stands before its first access. */
static struct wave *start_lanes(int errand, uint32_t lanes)
{
    unsigned index = wave_count++;

    assert_true(index < STAGE_WAVES);
    running = &waves[index];
    *running = (struct wave){.errand = errand, .result = UNFINISHED};
    sem_init(&running->may_go, 0, 0);
    assert_done(emberq_stream_create(&running->stream));
    assert_done(EMBERQ_LAUNCH(waves[index].stream, stage_kernel, 1, lanes, &index));
    stage_await();
    return &waves[index];
}

static struct wave *start(int errand)
{
    return start_lanes(errand, 1);
}

static void cut_off(struct wave *wave)
{
    wave->is_cut_off = true;
    sem_post(&wave->may_go);
    assert_non_null(emberq_stream_wait(wave->stream));
}

/* Lets it make one access, and returns whether it has another to make. */
static bool step(struct wave *wave)
{
    if (is_calling(wave) && ++wave->accesses == most_accesses) {
        require(false, WEDGED);
        cut_off(wave);
    }
    if (is_calling(wave)) {
        running = wave;
        sem_post(&wave->may_go);
        stage_await();
    }
    return is_calling(wave);
}

/* Runs it up to its next such access, and returns whether that came before its round was over. */
static bool try_to_reach(struct wave *wave, enum access access, const void *word)
{
    while (step(wave) && wave->access != PAUSE)
        if (wave->access == access && wave->word == word)
            return true;
    return false;
}

static void end_round(struct wave *wave)
{
    try_to_reach(wave, PAUSE, NULL);
}

/* The same in any round. A wave that never gets there has left the run that the test describes. */
static struct wave *reach(struct wave *wave, enum access access, const void *word)
{
    while (!try_to_reach(wave, access, word) && is_calling(wave)) {
    }
    require(is_calling(wave), ASTRAY);
    return wave;
}

/* Returns its result, or from a pop that succeeded, the message's first byte. */
static int finish(struct wave *wave)
{
    while (step(wave)) {
    }
    return wave->result ? wave->result : (int)(wave->buffers[0].low & 0xff);
}

static int call(int errand)
{
    return finish(start(errand));
}

struct replay {
    const char *guard;
    uint32_t setting;
    void (*run)(void);
    const char *error;
};

/* Returns the run's first error, once all its waves have finished. */
static const char *outcome_without(const struct replay *replay, const char *guard)
{
    without = guard;
    wave_count = 0;
    stage_error = NULL;
    sem_init(&has_stopped, 0, 0);
    scene_open(replay->setting);
    replay->run();
    for (struct wave *wave = waves; wave < waves + wave_count; wave++) {
        finish(wave);
        emberq_stream_destroy(wave->stream);
        sem_destroy(&wave->may_go);
    }
    scene_close();
    sem_destroy(&has_stopped);
    return stage_error ? stage_error : "no error";
}

static void only_the_guard_prevents_the_error(void **state)
{
    const struct replay *replay = *state;

    assert_string_equal(outcome_without(replay, ""), "no error");
    assert_string_equal(outcome_without(replay, replay->guard), replay->error);
}

/* clang-format off */
#define REPLAY(guard, setting, run, error)                                                         \
    {#guard ": " #run, only_the_guard_prevents_the_error, NULL, NULL,                              \
     &(struct replay){#guard, setting, run, #error}}
/* clang-format on */
