/*
 * libq/core/bell.c, for the bell `readable`, and file_announce(). In a model without BELL, a
 * consumer waits for work directly.
 */
#if BELL
byte bell, changes;
byte asleep; /* the kernel's list of sleepers, as flags */

inline bell_wake()
{
    swap();
    if :: without(bell_counts) -> bell = 0 :: else -> bell++ fi;
    when(without(wake_is_one_step), swap());
    asleep = 0
}

inline bell_ring()
{
    load(); when(bell & 1, bell_wake())
}

inline bell_arm()
{
    swap(); bell = bell | 1; key = bell
}

/* A nap ends at any time, but only matters when there is something to find. */
inline bell_sleep(is_timed)
{
    load();
    if
    :: bell == key ->
        asleep = asleep | flag(me);
        key = 0;
        await(!(asleep & flag(me)) || is_timed && work_is_waiting);
        asleep = asleep & ~flag(me)
    :: else -> key = 0
    fi
}

inline file_announce()
{
    swap(); changes++;
    bell_ring()
}
#else
#define bell_ring() skip
#define file_announce() skip
#endif
