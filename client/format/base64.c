#include "format/base64.h"

#include <stdint.h>
#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *base64_put(char *text, const void *data, size_t size)
{
    const unsigned char *bytes = data;

    for (size_t at = 0; at < size; at += 3, text += 4) {
        size_t count = size - at < 3 ? size - at : 3;
        uint32_t group = 0;

        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        memset(text, '=', 4);
        for (size_t i = 0; i <= count; i++)
            text[i] = alphabet[group >> (18 - 6 * i) & 63];
    }
    return text;
}

bool base64_decode(char *text, size_t *size)
{
    size_t length = *size;
    uint32_t bits = 0;
    int count = 0;

    if (length && length % 4 == 0 && text[length - 1] == '=')
        length -= text[length - 2] == '=' ? 2 : 1;
    *size = 0;
    for (size_t at = 0; at < length; at++) {
        const char *digit = text[at] ? strchr(alphabet, text[at]) : NULL;

        if (!digit)
            return false;
        bits = bits << 6 | (uint32_t)(digit - alphabet);
        count += 6;
        if (count >= 8) {
            count -= 8;
            text[(*size)++] = (char)(bits >> count);
        }
    }
    return length % 4 != 1;
}
