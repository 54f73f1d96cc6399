/*
 * Checks the lines that the checksum example writes, and prints them without their CRC. It is for
 * scripts that cannot count on Python, and works bit by bit where the example has a table.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX_SIZE 9

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    int status = 0;

    for (ssize_t size; !status && (size = getline(&line, &capacity, stdin)) > 0;) {
        char expected[PREFIX_SIZE + 1];
        uint32_t crc = UINT32_MAX;

        for (ssize_t bit = PREFIX_SIZE * 8; bit < (size - 1) * 8; bit++)
            crc = crc >> 1 ^ ((crc ^ (unsigned char)line[bit / 8] >> bit % 8) & 1) * 0xedb88320U;
        snprintf(expected, sizeof expected, "%08x ", ~crc);
        status = strncmp(line, expected, PREFIX_SIZE) != 0;
        if (status)
            fprintf(stderr, "verify-crc: expected %sat the start of: %s", expected, line);
        else
            fwrite(line + PREFIX_SIZE, 1, (size_t)size - PREFIX_SIZE, stdout);
    }
    free(line);
    return status;
}
