/* The layouts, pinned. Files and compiled kernels depend on every number here. */
#include <stddef.h>

#include "core/inbox.h"
#include "core/run.h"

#define AT(type, field, offset) EMBERQ_STATIC_ASSERT(offsetof(struct type, field) == (offset))
#define SIZE(type, size) EMBERQ_STATIC_ASSERT(sizeof(struct type) == (size))

EMBERQ_STATIC_ASSERT(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
EMBERQ_STATIC_ASSERT(sizeof(struct emberq_shared) <= EMBERQ_SHARED_SIZE);
EMBERQ_STATIC_ASSERT(EMBERQ_SHARED_SIZE == 196608);
EMBERQ_STATIC_ASSERT(EMBERQ_HOLDS - 1 <= EMBERQ_TAG_MASK);
EMBERQ_STATIC_ASSERT(EMBERQ_RINGS << 2 <= EMBERQ_TAG_MASK);

SIZE(emberq_record, 16);
AT(emberq_record, stamp, 0);
AT(emberq_record, shape, 8);

SIZE(emberq_counters, 384);
AT(emberq_counters, tail, 0);
AT(emberq_counters, head, 128);
AT(emberq_counters, freed, 256);

SIZE(emberq_region, 64);
AT(emberq_region, state, 0);
AT(emberq_region, offset, 8);
AT(emberq_region, size, 16);
AT(emberq_region, key, 24);
AT(emberq_region, committed, 32);
AT(emberq_region, largest, 40);
AT(emberq_region, returns, 48);
AT(emberq_region, load, 56);

SIZE(run_entry, 64);
AT(run_entry, salt, 24);
AT(run_entry, serial, 32);
AT(run_entry, pid, 40);
AT(run_entry, command, 44);

SIZE(envelope, EMBERQ_ENVELOPE_BYTES);
AT(envelope, address, 0);
AT(envelope, number, 8);

SIZE(emberq_log_entry, 512);
AT(emberq_log_entry, check, 0);
AT(emberq_log_entry, epoch, 8);
AT(emberq_log_entry, about, 16);
AT(emberq_log_entry, text, 24);

SIZE(emberq_log_state, 8448);
AT(emberq_log_state, ticket, 0);
AT(emberq_log_state, epoch, 128);
AT(emberq_log_state, marks, 256);

SIZE(emberq_hold, 64);
AT(emberq_hold, owner, 0);
AT(emberq_hold, start, 8);
AT(emberq_hold, claim, 16);

SIZE(emberq_entry, 32);
AT(emberq_entry, owner, 0);
AT(emberq_entry, ticket, 8);
AT(emberq_entry, offset, 16);
AT(emberq_entry, size, 24);

SIZE(emberq_move, 32);
AT(emberq_move, from, 0);
AT(emberq_move, from_start, 8);
AT(emberq_move, to, 16);
AT(emberq_move, to_value, 24);

SIZE(emberq_seat, 128);
AT(emberq_seat, pushing, 0);
AT(emberq_seat, pushed, 8);
AT(emberq_seat, popped, 16);
AT(emberq_seat, from_ports, 24);
AT(emberq_seat, move, 32);
AT(emberq_seat, state, 64);
AT(emberq_seat, role, 68);
AT(emberq_seat, port_status, 72);
AT(emberq_seat, pid, 76);
AT(emberq_seat, uid, 80);
AT(emberq_seat, visiting, 84);
AT(emberq_seat, shows_visits, 92);
AT(emberq_seat, command, 96);

SIZE(emberq_header, 128);
AT(emberq_header, magic, 0);
AT(emberq_header, version, 8);
AT(emberq_header, producers, 12);
AT(emberq_header, ring_size, 16);
AT(emberq_header, max_message, 24);
AT(emberq_header, salt, 32);
AT(emberq_header, checksum, 40);
AT(emberq_header, features, 48);
AT(emberq_header, type_length, 56);
AT(emberq_header, type_checksum, 64);

SIZE(emberq_shared, 172416);
AT(emberq_shared, changes, 128);
AT(emberq_shared, readable, 136);
AT(emberq_shared, writable, 140);
AT(emberq_shared, fate, 144);
AT(emberq_shared, seals, 148);
AT(emberq_shared, ended, 152);
AT(emberq_shared, seats_used, 156);
AT(emberq_shared, holds_used, 160);
AT(emberq_shared, rings_used, 164);
AT(emberq_shared, regions_used, 168);
AT(emberq_shared, turn, 176);
AT(emberq_shared, moves, 256);
AT(emberq_shared, producer_deaths, 264);
AT(emberq_shared, consumer_deaths, 272);
AT(emberq_shared, first_rings, 280);
AT(emberq_shared, runs, 288);
AT(emberq_shared, dropped_lines, 296);
AT(emberq_shared, counters, 384);
AT(emberq_shared, regions, 24960);
AT(emberq_shared, seats, 41344);
AT(emberq_shared, holds, 106880);

SIZE(emberq_gpu, 80);
AT(emberq_gpu, layout, 0);
AT(emberq_gpu, direction, 4);
AT(emberq_gpu, data, 8);
AT(emberq_gpu, state, 16);
AT(emberq_gpu, level, 24);
AT(emberq_gpu, status, 32);
AT(emberq_gpu, base, 40);
AT(emberq_gpu, size, 48);
AT(emberq_gpu, salt, 56);
AT(emberq_gpu, max_message, 64);
AT(emberq_gpu, arena, 72);

/* Programs that push or pop values have these compiled in. */
SIZE(emberq_short_ring, 24);
AT(emberq_short_ring, data, 0);
AT(emberq_short_ring, mask, 8);
AT(emberq_short_ring, salt, 16);

AT(emberq_short_paths, writer.shared, 0);
AT(emberq_short_paths, writer.seat, 8);
AT(emberq_short_paths, writer.ring, 16);
AT(emberq_short_paths, writer.tail, 40);
AT(emberq_short_paths, writer.limit, 48);
AT(emberq_short_paths, writer.least_size, 56);
AT(emberq_short_paths, writer.sizes, 64);
AT(emberq_short_paths, writer.ahead, 72);
AT(emberq_short_paths, reader.shared, 80);
AT(emberq_short_paths, reader.seat, 88);
AT(emberq_short_paths, reader.ring, 96);
AT(emberq_short_paths, reader.head, 120);
AT(emberq_short_paths, reader.limit, 128);
AT(emberq_short_paths, reader.changes, 136);
AT(emberq_short_paths, reader.streak, 144);
AT(emberq_short_paths, reader.most, 152);
