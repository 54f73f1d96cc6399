/*
 * Control requests, one to a line. A line that starts with a space comes from a second user, and an
 * empty one restarts the daemon. Seats stay taken until a few more have been.
 */
#include <string.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "fuzz/stage.h"

#define KEPT_FILES 6

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    stage_init();
    return 0;
}

static void ask(const char *line, size_t length, int *kept)
{
    static const struct peer peers[] = {{.pid = 1, .uid = 60001, .gid = 1},
                                        {.pid = 2, .uid = 60002, .gid = 2}};
    char *copy = calloc(1, length + 1); /* of its own, so that ASan sees a read past the end */
    int files[2];

    REQUIRE(copy);
    memcpy(copy, line, length);

    /* "attach" names a file by its inode, which no input could guess. */
    stage_start();
    for (size_t i = 0; i < stage_store.count; i++)
        stage_store.queues[i]->inode = 0;
    free(stage_ask(&peers[*line == ' '], copy, length, files));
    free(copy);
    for (int i = 0; i < 2 && files[i] >= 0; i++) {
        close(kept[0]);
        memmove(kept, kept + 1, (KEPT_FILES - 1) * sizeof *kept);
        kept[KEPT_FILES - 1] = files[i];
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int kept[KEPT_FILES];

    memset(kept, -1, sizeof kept);
    for (size_t at = 0, length; at < size; at += length + 1) {
        const uint8_t *end = memchr(data + at, '\n', size - at);

        length = end ? (size_t)(end - data) - at : size - at;
        if (length)
            ask((const char *)data + at, length, kept);
        else
            stage_stop();
    }
    for (int i = 0; i < KEPT_FILES; i++)
        close(kept[i]);
    stage_clear();
    return 0;
}
