"""The primitives that differ between a GPU and the interpreter. Addresses are integers.

piece_size()                how many elements to handle at once, as a constant
is_leader()                 whether this is the thread that does the atomics of scalars
store(address, word, mask)  relaxed, at system scope
publish(address, word)      the leader's release store, at system scope
flush()                     a barrier, after which the leader's release covers every thread's stores
keep_in_step()              has all warps meet at the same barriers, as flush() also does
look(address, address)      the leader's loads of 64 and 32 bits from the host, with acquire.
                            Only the leader gets the results
clock()                     nanoseconds, the same in every thread
sleep(nanoseconds)
"""

from ._language import INTERPRETED

if INTERPRETED:
    from . import _interpreter as machine
else:
    from . import _gpu as machine  # type: ignore[no-redef]

__all__ = ["machine"]
