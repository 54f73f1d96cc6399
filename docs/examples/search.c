/*
 * search PATTERN FILE QUEUE: a kernel that reports while it runs. It pushes the byte offset of each
 * match, overlapping ones too, as a little-endian 64-bit integer, in no particular order. Then it
 * seals QUEUE.
 */
#include <string.h>

#include <emberq/gpu.h>

#define BLOCK_THREADS 128
#define THREAD_BYTES 256 /* so that a large file has more blocks than are resident */

struct job {
    emberq_gpu matches;
    const unsigned char *pattern, *text;
    uint64_t pattern_size, text_size;
    int *error;
};

EMBERQ_KERNEL(search, struct job, job)
{
    uint64_t share = (uint64_t)BLOCK_THREADS * THREAD_BYTES;
    uint64_t start = emberq_block_index() * share;

    for (uint64_t offset = start + emberq_block_thread();
         offset < start + share && offset + job.pattern_size <= job.text_size;
         offset += BLOCK_THREADS) {
        uint64_t same = 0;

        while (same < job.pattern_size && job.text[offset + same] == job.pattern[same])
            same++;
        if (same < job.pattern_size)
            continue;

        uint64_t match = offset;
        int result = emberq_gpu_push_value(job.matches, &match, EMBERQ_FOREVER);

        if (result < 0) {
            emberq_atomic_store(job.error, result, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
            return;
        }
    }
}

static void fail_on(const char *failure, const char *subject)
{
    if (failure) {
        fprintf(stderr, "search: %s%s%s\n", subject, *subject ? ": " : "", failure);
        exit(1);
    }
}

static void check_queue(int result)
{
    fail_on(result < 0 ? emberq_error() : NULL, "");
}

/* It grows the buffer as it goes, so that FILE can be a pipe. */
static void *read_file(const char *path, uint64_t *size)
{
    FILE *file = fopen(path, "rb");
    char *text = NULL;

    fail_on(file ? NULL : strerror(errno), path);
    *size = 0;
    for (size_t capacity = 1 << 20; !feof(file); capacity *= 2) {
        char *larger = (char *)realloc(text, capacity);

        fail_on(larger ? NULL : "it does not fit in memory; search it in parts", path);
        text = larger;
        *size += fread(text + *size, 1, capacity - *size, file);
        fail_on(ferror(file) ? strerror(errno) : NULL, path);
    }
    fclose(file);
    return text;
}

static void *upload(emberq_stream stream, const void *bytes, size_t size)
{
    void *memory;

    fail_on(emberq_device_allocate(&memory, size), "");
    fail_on(emberq_stream_copy(stream, memory, bytes, size), "");
    return memory;
}

int main(int argc, char **argv)
{
    emberq_device_info device;
    emberq_stream stream;
    emberq_port *port;
    struct job job;
    int error = 0;

    if (argc != 4 || !argv[1][0]) {
        fputs("usage: search PATTERN FILE QUEUE, with a PATTERN that is not empty\n", stderr);
        return 2;
    }
    fail_on(emberq_device_describe(&device), "");
    fail_on(emberq_stream_create(&stream), "");

    void *text = read_file(argv[2], &job.text_size);

    job.pattern_size = strlen(argv[1]);
    job.pattern = (const unsigned char *)upload(stream, argv[1], job.pattern_size);
    job.text = (const unsigned char *)upload(stream, text, job.text_size);
    job.error = (int *)upload(stream, &error, sizeof error);
    free(text);

    check_queue(emberq_port_open(&port, argv[3], EMBERQ_PUSH, NULL));
    job.matches = emberq_port_gpu(port);

    uint32_t blocks = (uint32_t)(job.text_size / BLOCK_THREADS / THREAD_BYTES + 1);

    fail_on(EMBERQ_LAUNCH(stream, search, blocks, BLOCK_THREADS, &job), "");
    fail_on(emberq_stream_copy(stream, &error, job.error, sizeof error), "");
    emberq_port_finish(port);
    if (error)
        fail_on(error == -EMSGSIZE ? "an offset is 8 bytes; create it with a larger --max-message"
                                   : "it was deleted or damaged; create it again and rerun",
                argv[3]);
    check_queue(emberq_port_seal(port));

    emberq_port_close(port);
    emberq_device_free(job.error);
    emberq_device_free((void *)job.text);
    emberq_device_free((void *)job.pattern);
    emberq_stream_destroy(stream);
    return 0;
}
