/*
 * The layout of a queue file, for host and device code alike. Not an interface: programs use the
 * calls. docs/design.md explains the protocol, and libq/core/layout_check.c pins every offset.
 *
 *   struct emberq_shared | the host ring | any record type | port rings and trays, as needed
 *
 * The file holds fixed-width words and offsets, never pointers. Words that change are accessed
 * only through atomics, and a device only loads and stores them.
 */
#ifndef EMBERQ_DETAIL_LAYOUT_H
#define EMBERQ_DETAIL_LAYOUT_H

#include <emberq/detail/base.h>

#define EMBERQ_MAGIC 0x0a717265626d657fUL /* "\177emberq\n" */

/* Of a kernel's argument. Each queue's file has a version of its own, in its header. */
#define EMBERQ_LAYOUT_VERSION 1U

#define EMBERQ_SEATS 512U
#define EMBERQ_HOLDS 1024U  /* hold 0 is never used: it stands for "none" */
#define EMBERQ_RINGS 64U    /* region 0 is the host ring, the rest are for push ports */
#define EMBERQ_REGIONS 256U /* the regions past the rings are trays, or inboxes */

/* Regions start on multiples of this, which suits every page size. */
#define EMBERQ_REGION_ALIGN 65536UL

/*
 * A position counts a ring's bytes from its beginning of time, shifted left by 6. Records are
 * aligned to 16, so its low 10 bits are free for a tag. Positions wrap with the 64-bit word:
 * compare them by signed difference only.
 */
#define EMBERQ_POSITION_SHIFT 6
#define EMBERQ_TAG_MASK 0x3ffUL
#define EMBERQ_POSITION(bytes) ((emberq_u64)(bytes) << EMBERQ_POSITION_SHIFT)
#define EMBERQ_BYTES(position) ((emberq_u64)(position) >> EMBERQ_POSITION_SHIFT)
#define EMBERQ_ALIGN16(bytes) (((emberq_u64)(bytes) + 15) & ~15UL)

/*
 * A record lies at EMBERQ_BYTES(position) modulo the ring's size, and its payload follows it, on
 * into the overhang behind the ring if need be.
 */
struct emberq_record {
    emberq_u64 stamp; /* position ^ salt ^ kind; a salt has EMBERQ_SALT_BIT, so no stamp is 0 */
    emberq_u64 shape; /* payload bytes in the low half; span in units of 16 in the high half */
};

#define EMBERQ_SALT_BIT 2UL
#define EMBERQ_STAMP_LEAD 0UL  /* first of its batch: stored last, with release, to publish all */
#define EMBERQ_STAMP_INNER 1UL /* valid only to one who came from its lead */
#define EMBERQ_PAD 0xffffffffU /* as a payload size: no message, skip the span */
#define EMBERQ_SPAN(size) (16 + EMBERQ_ALIGN16(size))
#define EMBERQ_SHAPE(size, span) ((emberq_u64)(size) | (emberq_u64)(span) << 28)

/* A ring's counters. They outlive the ring and never go back. */
struct emberq_counters {
    emberq_u64 tail; /* reserved; of a port ring, known only once it has closed */
    emberq_u64 unused0[15];
    emberq_u64 head; /* claimed; the tag is the hold that won the last claim */
    emberq_u64 unused1[15];
    emberq_u64 freed; /* all before it may be overwritten */
    emberq_u64 unused2[15];
};

#define EMBERQ_TAIL_SEALED 1UL
#define EMBERQ_TAIL_DELETED 2UL

/* Where a ring or a tray lies in the file. */
struct emberq_region {
    emberq_u64 state;     /* generation << 32 | owner's seat << 8 | phase */
    emberq_u64 offset;    /* in the file */
    emberq_u64 size;      /* of a ring without its overhang, or of a tray's arena */
    emberq_u64 key;       /* a ring's salt, or a tray's number of slots (a power of two) */
    emberq_u64 committed; /* tray: the tickets below this have been issued */
    emberq_u64 largest;   /* tray: no message so far was larger */
    emberq_u64 returns;   /* tray: how many entries were handed back << 32 | the last one's slot */
    emberq_u64 load;      /* a pop port's tray: for other feeders; see libq/api/fairness.c */
};

/* Until its extent has been punched, a free entry has its last phase in the owner's place. */
#define EMBERQ_REGION_FREE 0U
#define EMBERQ_REGION_OPEN 1U
#define EMBERQ_REGION_CLOSED 2U    /* its owner is done; a ring has no holes and can carry on */
#define EMBERQ_REGION_ABANDONED 3U /* a GPU may still write to it, and a ring may have holes */

/*
 * An owner word: earlier deliveries << 32 | serial << 17 | who. Who is a seat's index or one of
 * these. The serial means something only to that seat.
 */
#define EMBERQ_OWNER_NONE 0U /* so seat 0 is never used */
#define EMBERQ_OWNER_ORPHAN 0xffffU
#define EMBERQ_OWNER_SPENT 0x10000U /* beside a seat: this tray entry's message has moved on */

/* A run of records that a consumer has taken from a ring and not yet acknowledged. */
struct emberq_hold {
    emberq_u64 owner;
    emberq_u64 start;
    emberq_u64 claim; /* end position | ring << 2 | phase; 0 while it holds nothing */
    emberq_u64 unused[5];
};

#define EMBERQ_CLAIM_TRYING 1UL
#define EMBERQ_CLAIM_WON 2UL

/*
 * A tray is `slots` entries, then `slots` marks, then the arena. Ticket t belongs to slot
 * t % slots. A ticket whose slot is still in use is void: the entry keeps its older ticket.
 * Tickets start at `slots`, so a zeroed entry matches none.
 */
struct emberq_entry {
    emberq_u64 owner;
    emberq_u64 ticket; /* stored last, with release */
    emberq_u64 offset; /* of the payload in the arena, a multiple of 16 */
    emberq_u64 size;
};

#define EMBERQ_TRAY_MARKS(slots) ((emberq_u64)(slots) * sizeof(struct emberq_entry))
#define EMBERQ_TRAY_ARENA(slots) (EMBERQ_TRAY_MARKS(slots) + (emberq_u64)(slots)*8)

/* A mark is ticket << 2 | one of these. Only the device writes marks. */
#define EMBERQ_MARK_RETURNED 0UL /* unread, because its cell asked for that */
#define EMBERQ_MARK_TAKEN 1UL
#define EMBERQ_MARK_ACK 2UL
#define EMBERQ_MARK_NACK 3UL

/* Messages on their way from one hold or entry to another; recovery completes what is noted. */
struct emberq_move {
    emberq_u64 from;       /* 0, or region << 32 | index, where region 0 is the table of holds */
    emberq_u64 from_start; /* a hold's new start */
    emberq_u64 to;         /* a hold in the same form, or a tray's region << 32 */
    emberq_u64 to_value;   /* that hold's claim, or that tray's `committed` */
};

/* One open handle. The counts carry on from one occupant to the next. */
struct emberq_seat {
    emberq_u64 pushing; /* position | 1 from before a reservation until it is stamped, else 0 */
    emberq_u64 pushed;
    emberq_u64 popped;
    emberq_u64 from_ports; /* messages that it took out of port rings */
    struct emberq_move move;
    emberq_u32 state;
    emberq_u32 role;        /* EMBERQ_PUSH, EMBERQ_POP, EMBERQ_ROLE_GPU */
    emberq_u32 port_status; /* 0, or the positive errno that ends the device's waits */
    emberq_u32 pid;
    emberq_u32 uid;
    emberq_u32 visiting[2];  /* the regions that the handle and its watcher are reading, or 0 */
    emberq_u32 shows_visits; /* ~pid from a client that keeps `visiting`, as 0.1.0 does not */
    char command[32];
};

/* The daemon purges from this seat, so its `popped` counts the purged. */
#define EMBERQ_DAEMON_SEAT 1U

#define EMBERQ_SEAT_FREE 0U
#define EMBERQ_SEAT_TAKEN 1U
#define EMBERQ_SEAT_LEFT 2U /* closed in good order */
#define EMBERQ_ROLE_GPU 4U

/* Written once. Readers check a private copy and use only that. */
struct emberq_header {
    emberq_u64 magic;
    emberq_u32 version;
    emberq_u32 producers;
    emberq_u64 ring_size;
    emberq_u64 max_message;
    emberq_u64 salt;
    emberq_u64 checksum;    /* of the words above, and in version 2 of those below too */
    emberq_u64 features;    /* version 2: a bit for each that whoever uses the queue has to know */
    emberq_u64 type_length; /* with a record type: the bytes of its description */
    emberq_u64 type_checksum; /* and theirs */
    emberq_u64 unused[7];
};

struct emberq_shared {
    struct emberq_header header;

    /* Read by every call and seldom written. */
    emberq_u64 changes;  /* rises when a message comes back, a region changes phase, or at a seal */
    emberq_u32 readable; /* futex words: odd while somebody may be asleep */
    emberq_u32 writable;
    emberq_u32 fate;       /* 0, or EIDRM or EBADMSG once the queue is of no more use */
    emberq_u32 seals;      /* how many so far */
    emberq_u32 ended;      /* latched once the stream has been seen to end */
    emberq_u32 seats_used; /* no seat, hold or region at or past these has been used */
    emberq_u32 holds_used;
    emberq_u32 rings_used;
    emberq_u32 regions_used;
    emberq_u32 unused2;
    emberq_u64 turn; /* 0, or until when in ms << 32 | the span / 16 that a producer waits for */
    emberq_u32 unused0[18];

    emberq_u64 moves; /* rises in the middle of every move */
    emberq_u64 producer_deaths;
    emberq_u64 consumer_deaths;
    emberq_u64 first_rings;   /* how many readers have begun, with several rings to choose from */
    emberq_u64 runs;          /* how many a log has had */
    emberq_u64 dropped_lines; /* of those that it no longer has */
    emberq_u64 unused1[10];

    struct emberq_counters counters[EMBERQ_RINGS];
    struct emberq_region regions[EMBERQ_REGIONS];
    struct emberq_seat seats[EMBERQ_SEATS];
    struct emberq_hold holds[EMBERQ_HOLDS];
};

#define EMBERQ_SHARED_SIZE (3 * EMBERQ_REGION_ALIGN)

/*
 * A kernel's argument. Addresses are the device's. `state` is EMBERQ_GPU_STATE_SIZE zeroed bytes of
 * the device's own memory, for the counters that it changes with read-modify-writes. A call port's
 * has a word more for each slot of its inbox.
 */
typedef struct emberq_gpu {
    emberq_u32 layout;    /* EMBERQ_LAYOUT_VERSION */
    emberq_u32 direction; /* EMBERQ_PUSH, EMBERQ_POP or EMBERQ_CALL */
    emberq_u64 data;      /* address of the ring or the tray */
    emberq_u64 state;
    emberq_u64 level;  /* address of the ring's `freed`, or the tray's `committed` and `largest` */
    emberq_u64 status; /* address of the seat's `port_status` */
    emberq_u64 base;   /* the port's first position, or its first ticket */
    emberq_u64 size;   /* the ring's bytes, or the tray's slots */
    emberq_u64 salt;   /* the ring's; of a pop port, its extras */
    emberq_u64 max_message; /* of a call port, in the slot's place of its inbox's address */
    emberq_u64 arena;       /* the bytes of a tray's arena; of a push or call port, its extras */
} emberq_gpu;

/*
 * A port's extras are these flags, and the address of a pop port's cells or of a call port's inbox.
 * Kernels that only push or pop may ignore them, and they are 0 from a library that has none.
 */
#define EMBERQ_EXTRA_BUSY_POLL 1UL
#define EMBERQ_EXTRA_ONE_SIZE 2UL /* a push port takes no message under `max_message` either */
#define EMBERQ_EXTRA_ROOM_AT 2    /* 5 bits: log2 of the room in its box, or 0 if it has no box */
#define EMBERQ_EXTRA_SLOTS_AT 7   /* and of an inbox's slots */
#define EMBERQ_EXTRA_FLAGS 4095UL

#define EMBERQ_GPU_STATE_SIZE 1024U

#endif
