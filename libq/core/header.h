/* A queue file's header, and the sizes that the file's parts may have. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <emberq/detail/box.h>

/* A queue has the lowest version that will do, so that older programs can use it. */
#define LAYOUT_PLAIN 1U
#define LAYOUT_WITH_FEATURES 2U

/* Every message has `max_message` bytes, and their description lies behind the host ring. */
#define FEATURE_RECORD_TYPE UINT64_C(1)

/* The regions are runs, `ring_size` is that of their rings, and the host ring stays empty. */
#define FEATURE_LOG UINT64_C(2)

/* Every message is a request, with an envelope that `max_message` does not count. */
#define FEATURE_CALLS UINT64_C(4)

#define FEATURES_KNOWN (FEATURE_RECORD_TYPE | FEATURE_LOG | FEATURE_CALLS)

#define RING_SIZE_MIN (4ULL << 10)
#define RING_SIZE_MAX (64ULL << 30)
#define LOG_SIZE_MAX (256ULL << 20)
#define MESSAGE_SIZE_MAX (1ULL << 30)
#define TRAY_SLOTS_MAX (1ULL << 21)
#define ROOM_MIN 64ULL /* of a slot in a box */

static inline bool is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* A port's ring may be too small for the queue's largest message. */
static inline uint64_t ring_max_message(uint64_t size, uint64_t queue_max_message)
{
    return queue_max_message < size - 16 ? queue_max_message : size - 16;
}

static inline uint64_t round_up_to_power_of_two(uint64_t value)
{
    return value <= 1 ? 1 : 2ULL << (63 - __builtin_clzll(value - 1));
}

static inline uint64_t align_region(uint64_t length)
{
    return (length + EMBERQ_REGION_ALIGN - 1) & ~(EMBERQ_REGION_ALIGN - 1);
}

/* In version 1, `features` means nothing. */
static inline bool header_has(const struct emberq_header *header, uint64_t feature)
{
    return header->version != LAYOUT_PLAIN && header->features & feature;
}

/* 0 for a queue that has no record type. */
static inline uint64_t header_record_size(const struct emberq_header *header)
{
    return header_has(header, FEATURE_RECORD_TYPE) ? header->max_message : 0;
}

static inline bool header_is_log(const struct emberq_header *header)
{
    return header_has(header, FEATURE_LOG);
}

static inline bool header_takes_calls(const struct emberq_header *header)
{
    return header_has(header, FEATURE_CALLS);
}

/* The bytes before each message that no program sees. */
static inline uint32_t header_hidden(const struct emberq_header *header)
{
    return header_takes_calls(header) ? EMBERQ_ENVELOPE_BYTES : 0;
}

/* The largest message as it lies in the file. */
static inline uint64_t header_largest(const struct emberq_header *header)
{
    return header->max_message + header_hidden(header);
}

/* What `emberq create` needs to make a queue of this kind. */
static inline const char *header_kind_option(const struct emberq_header *header)
{
    return header_is_log(header) ? " --log" : header_takes_calls(header) ? " --calls" : "";
}

static inline uint64_t header_host_ring_size(const struct emberq_header *header)
{
    return header_is_log(header) ? RING_SIZE_MIN : header->ring_size;
}

/* The bytes of the file that each takes. */
uint64_t ring_length(uint64_t size, uint64_t max_message);
uint64_t tray_length(uint64_t size, uint64_t slots);
uint64_t header_file_length(const struct emberq_header *header);

bool ring_size_is_valid(uint64_t size, uint64_t max_message);
bool log_size_is_valid(uint64_t size);
bool box_size_is_valid(uint64_t room, uint64_t slots);

/* For a new queue, before header_file_length() is asked. */
void header_set_record_type(struct emberq_header *header, uint64_t size, const char *text);

/* Where that text lies in the file. */
uint64_t header_type_offset(const struct emberq_header *header);

/*
 * Gives a private copy of it that has been checked, for free(3); or NULL, after a failure or if the
 * queue has none. Returns 0, -ENOMEM or -EBADMSG.
 */
int header_read_record_type(const struct emberq_header *header, int fd, char **text);

/* Fills in the magic, the version and the checksum. */
void header_finish(struct emberq_header *header);

/* -EPROTO for an unknown version or feature, with the header read, and -EBADMSG for damage. */
int header_read(struct emberq_header *header, int fd);

/* Whether the file is long enough for that part of it. */
bool extent_exists(int fd, uint64_t offset, uint64_t length);
