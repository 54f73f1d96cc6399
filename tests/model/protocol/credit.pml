/*
 * libq/include/emberq/detail/credit.h but for its looks, and the steps of take.h that move credit.
 * Without CREDIT, a place or a ticket is taken in one step.
 */
#if PORTS || FEED || LOOKS
#if PORTS
#define DEVICES PORTS
#define device ((me - SEATS) / WAVES)
#else
#define DEVICES 1
#define device 0
#endif
byte taken[DEVICES];
#if CREDIT
short credit;
byte granted;
#endif
#endif

inline emberq_credit_give(amount)
{
    swap(); credit = credit + amount
}

/* Sets `won`. If that is false, the caller gives the amount back. */
inline emberq_credit_take(amount)
{
    swap(); won = (credit >= amount); credit = credit - amount;
    when(without(overdraft_is_undone), won = true)
}

inline take_or_give_back()
{
    emberq_credit_take(count);
    when(!won, emberq_credit_give(count))
}

/* Brings the level `seen`. `known` is what the leader read of `granted`, and then its gain. */
inline emberq_credit_refill()
{
    swap();
    unless_off(refill_adds_its_gain, known = granted);
    when(seen > granted, granted = seen);
    known = (seen > known -> seen - known : 0)
}

/* Release 0.1.0's try for credit for up to `count` places below the host's `level`. Sets `won`. */
inline refill_and_take(level)
{
    load();
    if
    :: credit < count ->
        load(); seen = level;
        load(); known = granted;
        when(seen > known, emberq_credit_refill(); when(known, emberq_credit_give(known)));
        seen = 0; known = 0;
        load()
    :: else
    fi;
    when(credit > 0, count = min(count, credit); take_or_give_back())
}

/* Takes `count` places or tickets, for which the wave has credit. Leaves the first in `at`. */
inline draw()
{
    swap(); at = taken[0]; taken[0] = at + count
}

/* The swap that makes tickets the wave's own after it has looked at them. Sets `won`. */
inline confirm()
{
    swap(); won = (taken[0] == at);
    when(without(peek_is_confirmed), won = true);
    when(won, taken[0] = taken[0] + count)
}

/* Pays from the gain `known`. `low` is the credit that the leader holds, and gives at the end. */
inline emberq_take_confirm()
{
#if CREDIT
    won = true;
    low = (known > count -> known : count);
    when(known < count, unless_off(peek_takes_credit, emberq_credit_take((count - known))));
    when(without(failed_take_pays_gain), when(!won, low = low - known));
    known = 0;
    when(won, confirm(); when(without(lost_peek_returns_credit), when(!won, low = low - count)));
    when(won, unless_off(gain_pays_for_own_tickets, low = low - count));
    when(low, emberq_credit_give(low));
    low = 0
#else
    confirm()
#endif
}
