#include "core/header.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/record_type.h"

uint64_t ring_length(uint64_t size, uint64_t max_message)
{
    return align_region(size + EMBERQ_SPAN(max_message));
}

uint64_t tray_length(uint64_t size, uint64_t slots)
{
    return align_region(EMBERQ_TRAY_ARENA(slots) + size);
}

uint64_t header_type_offset(const struct emberq_header *header)
{
    return EMBERQ_SHARED_SIZE + ring_length(header_host_ring_size(header), header_largest(header));
}

uint64_t header_file_length(const struct emberq_header *header)
{
    return header_type_offset(header) +
           (header_record_size(header) ? align_region(header->type_length) : 0);
}

bool ring_size_is_valid(uint64_t size, uint64_t max_message)
{
    return is_power_of_two(size) && size >= RING_SIZE_MIN && size <= RING_SIZE_MAX &&
           max_message <= MESSAGE_SIZE_MAX + EMBERQ_ENVELOPE_BYTES &&
           EMBERQ_SPAN(max_message) <= size;
}

bool log_size_is_valid(uint64_t size)
{
    return ring_size_is_valid(size, 0) && size <= LOG_SIZE_MAX;
}

bool box_size_is_valid(uint64_t room, uint64_t slots)
{
    return is_power_of_two(room) && room >= ROOM_MIN && room <= MESSAGE_SIZE_MAX &&
           is_power_of_two(slots) && slots <= TRAY_SLOTS_MAX && room * slots <= RING_SIZE_MAX;
}

static uint64_t mix(uint64_t sum, const emberq_u64 *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sum = (sum ^ words[i]) * 0x9e3779b97f4a7c15ULL;
        sum ^= sum >> 32;
    }
    return sum;
}

/* With the unused words, so that a feature may take some and still be told from damage. */
static uint64_t header_checksum(const struct emberq_header *header)
{
    const emberq_u64 plain[] = {header->producers, header->ring_size, header->max_message,
                                header->salt};
    const emberq_u64 later[] = {header->features, header->type_length, header->type_checksum};
    uint64_t sum = mix(EMBERQ_MAGIC, plain, sizeof plain / sizeof *plain);

    if (header->version == LAYOUT_PLAIN)
        return sum;
    sum = mix(sum, later, sizeof later / sizeof *later);
    return mix(sum, header->unused, sizeof header->unused / sizeof *header->unused);
}

static uint64_t text_checksum(const char *text)
{
    uint64_t sum = EMBERQ_MAGIC;

    for (; *text; text++)
        sum = mix(sum, &(emberq_u64){(unsigned char)*text}, 1);
    return sum;
}

void header_set_record_type(struct emberq_header *header, uint64_t size, const char *text)
{
    header->features |= FEATURE_RECORD_TYPE;
    header->max_message = size;
    header->type_length = strlen(text);
    header->type_checksum = text_checksum(text);
}

int header_read_record_type(const struct emberq_header *header, int fd, char **text)
{
    size_t length = header->type_length;

    *text = NULL;
    if (!header_record_size(header))
        return 0;

    char *copy = calloc(1, length + 1);

    if (!copy)
        return -ENOMEM;

    bool is_whole = pread(fd, copy, length, (off_t)header_type_offset(header)) == (ssize_t)length &&
                    strlen(copy) == length && text_checksum(copy) == header->type_checksum;

    /* A client can forge the checksum too. */
    int error = is_whole ? record_type_verify(copy, header_record_size(header)) : -EBADMSG;

    if (error)
        free(copy);
    else
        *text = copy;
    return error;
}

void header_finish(struct emberq_header *header)
{
    header->magic = EMBERQ_MAGIC;
    header->version = header->features ? LAYOUT_WITH_FEATURES : LAYOUT_PLAIN;
    header->checksum = header_checksum(header);
}

bool extent_exists(int fd, uint64_t offset, uint64_t length)
{
    struct stat status;

    return fstat(fd, &status) == 0 && offset <= (uint64_t)status.st_size &&
           length <= (uint64_t)status.st_size - offset;
}

int header_read(struct emberq_header *header, int fd)
{
    if (pread(fd, header, sizeof *header, 0) != sizeof *header || header->magic != EMBERQ_MAGIC)
        return -EBADMSG;
    if (header->version != LAYOUT_PLAIN && header->version != LAYOUT_WITH_FEATURES)
        return -EPROTO;
    if (header->checksum != header_checksum(header))
        return -EBADMSG;
    if (header_has(header, ~FEATURES_KNOWN))
        return -EPROTO;
    if (header_has(header, FEATURE_RECORD_TYPE) &&
        (!header->max_message || header->type_length > RECORD_TYPE_MAX))
        return -EBADMSG;
    if (header_is_log(header) && (header_largest(header) || !log_size_is_valid(header->ring_size)))
        return -EBADMSG;
    if (header->max_message > MESSAGE_SIZE_MAX ||
        !ring_size_is_valid(header->ring_size, header_largest(header)) ||
        !extent_exists(fd, 0, header_file_length(header)))
        return -EBADMSG;
    return 0;
}
