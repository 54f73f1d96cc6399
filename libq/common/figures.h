/*
 * A queue's settings and counters, in the order of the daemon's reply. A row begins with a field of
 * emberq_stats, and whoever expands the table passes a macro, or SKIP, for each kind of row.
 *
 *   COUNT(field, label in `stat`, name in `metrics`, its help)    from the daemon's census
 *   GAUGE(field)                          the same, but each command shows it in its own way
 *   SETTING(field, key, FIELD_ name, size or number, most)        in emberq_options and the header
 */
#pragma once

#define SKIP(...)

#define QUEUE_FIGURES(COUNT, GAUGE, SETTING)                                                       \
    COUNT(messages, "messages", "messages", "Messages waiting.")                                   \
    COUNT(held, "held", "held_messages",                                                           \
          "Messages that consumers hold and have not acknowledged.")                               \
    COUNT(pushed, "pushed", "pushed_total", "Messages pushed.")                                    \
    COUNT(popped, "popped", "popped_total", "Messages acknowledged.")                              \
    COUNT(purged, "purged", "purged_total", "Messages dropped by purges.")                         \
    SETTING(ring_size, "size", SIZE, size, RING_SIZE_MAX)                                          \
    SETTING(max_message, "max_message", MAX_MESSAGE, size, MESSAGE_SIZE_MAX)                       \
    GAUGE(used)                                                                                    \
    GAUGE(capacity)                                                                                \
    GAUGE(fill)                                                                                    \
    GAUGE(memory)                                                                                  \
    SETTING(producers, "producers", PRODUCERS, number, 1000000000)                                 \
    GAUGE(seals)                                                                                   \
    COUNT(producer_deaths, "producer deaths", "producer_deaths_total",                             \
          "Producers that died without closing.")                                                  \
    COUNT(consumer_deaths, "consumer deaths", "consumer_deaths_total",                             \
          "Consumers that died without closing.")
