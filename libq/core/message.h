/*
 * The private part of an emberq_message: its region, its position or ticket there, and a serial.
 * Each delivery has another serial, so a message from another handle, or from an earlier delivery,
 * passes for none that is held now.
 */
#pragma once

#include <emberq/emberq.h>

#define SERIAL_MAX 0xffffffU /* 0 is no delivery's */

/* What the messages of one delivery have in common. */
static inline emberq_message message_form(uint32_t region, uint32_t serial, uint32_t earlier)
{
    return (emberq_message){.deliveries = earlier + 1, .private_region = serial << 8 | region};
}

static inline uint32_t message_region(const emberq_message *message)
{
    return message->private_region & 0xff;
}

static inline uint32_t message_serial(const emberq_message *message)
{
    return message->private_region >> 8;
}
