/*
 * libq/core/stream.c. A streak may start at any time and go on whatever `changes` does. `seen` is
 * the consumer's private `head`, which is read once and then only follows its own swaps.
 */
inline stream_start()
{
    load(); seen = head; seen_tag = head_tag;
    won = (!seen_tag || seen_tag == spare);
    when(won && !spare, find_spare(); won = false)
}

/* Sets `won`. The hold is never marked by its owner. */
inline stream_pop()
{
    ring_read(seen);
    won = (found && word <= PAD);
    found = false; word = 0;
    if
    :: won ->
        store(); hold_start[spare] = seen;
        store(); hold_claim[spare] = CLAIM(seen + 1, TRYING);
        swap(); won = (head == seen && head_tag == seen_tag);
        when(won, head = seen + 1; head_tag = spare; ledger_deliver(seen, is_intact(seen), false));
        store(); hold_claim[spare] = 0;
        when(won, require(is_intact(seen), TORN); ledger_acknowledge(seen);
             seen++; seen_tag = spare)
    :: else
    fi
}

inline stream_run()
{
    stream_start();
    do
    :: won -> stream_pop()
    :: break
    od;
    forget()
}
