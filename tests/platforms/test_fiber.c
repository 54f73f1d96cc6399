/* The host back end's switch between lanes, which each processor has its own code for. */
#include <unwind.h>

#include "emulator/fiber.h"
#include "support/no_calls.h"

#define TURNS 10000
#define TWELVE(step)                                                                               \
    step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7) step(8) step(9) step(10)       \
        step(11)

static struct fiber home, away;
static int changed;

static void start(void (*entry)(void), unsigned colour)
{
    fiber_adopt(&home);
    assert_true(fiber_create(&away, entry, colour));
    fiber_switch(&home, &away);
}

/* Keeps more values alive across a switch than there are registers, and counts the changed ones. */
static void juggle(struct fiber *from, struct fiber *to, long seed)
{
    volatile long source = seed;

#define TAKE(i)                                                                                    \
    long whole##i = source + (i);                                                                  \
    double real##i = (double)(source - (i));
#define CHECK(i) changed += (whole##i != source + (i)) + (real##i != (double)(source - (i)));
    TWELVE(TAKE)
    fiber_switch(from, to);
    TWELVE(CHECK)
}

static void juggle_away(void)
{
    for (long turn = 0; turn < TURNS; turn++)
        juggle(&away, &home, -100 * turn - 100);
    fiber_exit(&away, &home);
}

static void a_switch_keeps_the_registers(void **state)
{
    (void)state;
    start(juggle_away, 0);
    for (long turn = 0; turn < TURNS; turn++)
        juggle(&home, &away, 100 * turn);
    fiber_destroy(&away);
    assert_int_equal(changed, 0);
}

static void come_straight_back(void)
{
    for (;;)
        fiber_switch(&away, &home);
}

static bool start_a_partner(void)
{
    start(come_straight_back, 0);
    return true;
}

static bool switch_and_return(void)
{
    fiber_switch(&home, &away);
    return true;
}

static void a_switch_makes_no_system_call(void **state)
{
    (void)state;
#ifdef CONTEXT_IS_UCONTEXT
    skip_because("on this processor a switch is swapcontext");
#endif
    assert_no_system_call(start_a_partner, switch_and_return, TURNS);
}

static uintptr_t frame;

static void note_frame(void)
{
    frame = (uintptr_t)__builtin_frame_address(0);
    fiber_exit(&away, &home);
}

static void a_new_stack_is_aligned(void **state)
{
    (void)state;
    for (unsigned colour = 0; colour < 64; colour++) {
        start(note_frame, colour);
        fiber_destroy(&away);
        assert_int_equal(frame % 16, 0);
    }
}

/* Debian's musl-gcc has only glibc's unwinder. */
#ifdef __GLIBC__
static int depth;
static _Unwind_Reason_Code end;

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *unused)
{
    (void)context;
    (void)unused;
    return ++depth < 100 ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

static void unwind(void)
{
    end = _Unwind_Backtrace(count_frame, NULL);
    fiber_exit(&away, &home);
}

static void a_new_stack_unwinds_to_an_end(void **state)
{
    (void)state;
    start(unwind, 0);
    fiber_destroy(&away);
    assert_int_equal(end, _URC_END_OF_STACK);
    assert_uint_in_range(depth, 2, 4);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_switch_keeps_the_registers),
        cmocka_unit_test(a_switch_makes_no_system_call),
        cmocka_unit_test(a_new_stack_is_aligned),
#ifdef __GLIBC__
        cmocka_unit_test(a_new_stack_unwinds_to_an_end),
#endif
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
