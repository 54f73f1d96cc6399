/* Numbered, checksummed messages of any size from 16 bytes up, and the dice that fill them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct label {
    uint32_t checksum; /* of all that follows */
    uint32_t number;
    uint32_t stream; /* the numbers of one stream have to arrive in rising order */
    uint32_t size;
};

static inline uint64_t scramble(uint64_t word)
{
    word = (word ^ word >> 31) * 0xd6e8feb86659fd93ULL;
    return word ^ word >> 32;
}

static inline uint64_t dice_roll(uint64_t *dice)
{
    return scramble(scramble(*dice += 0x9e3779b97f4a7c15ULL));
}

static inline uint32_t dice_below(uint64_t *dice, uint32_t limit)
{
    return dice_roll(dice) % limit;
}

static inline uint32_t message_checksum(const char *message, size_t size)
{
    uint64_t sum = size;
    size_t at = sizeof(uint32_t);

    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, message + at, sizeof word);
        sum = scramble(sum + word);
    }
    for (; at < size; at++)
        sum = scramble(sum + (unsigned char)message[at]);
    return (uint32_t)sum;
}

static inline void message_write(char *message, struct label label)
{
    uint64_t word = scramble((uint64_t)label.stream << 32 | label.number);
    size_t at = sizeof label;

    memcpy(message, &label, sizeof label);
    for (; at + sizeof word <= label.size; at += sizeof word, word += word << 2 | 1)
        memcpy(message + at, &word, sizeof word);
    memcpy(message + at, &word, label.size - at);
    label.checksum = message_checksum(message, label.size);
    memcpy(message, &label, sizeof label);
}

/* Whether a whole message starts here, within `room` bytes. */
static inline bool message_find(const char *message, size_t room, struct label *label)
{
    if (room < sizeof *label)
        return false;
    memcpy(label, message, sizeof *label);
    return label->size >= sizeof *label && label->size <= room &&
           label->checksum == message_checksum(message, label->size);
}

static inline bool message_read(const char *message, size_t size, struct label *label)
{
    return message_find(message, size, label) && label->size == size;
}
