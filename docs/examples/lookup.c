/*
 * lookup QUEUE ROWS KEY...: a kernel that searches a table too large for its memory. It prints the
 * first row that begins with each KEY. The table has ROWS rows of 64 bytes, sorted by their bytes.
 *
 * Each thread bisects it for one key, so only that thread knows which row it needs next. It calls
 * QUEUE with the row's number, in decimal and from 0, and a server replies with the row:
 *
 *   emberq work QUEUE --reply -j 8 -- ./fetch-row {}
 */
#include <string.h>

#include <emberq/gpu.h>

#define BLOCK_THREADS 64
#define ROW_SIZE 64
#define MAX_DIGITS 20

struct row {
    unsigned char bytes[ROW_SIZE];
};

struct search {
    struct row key, match;
    uint32_t key_size;
    int is_found;
    int error;
    uint32_t reply_size; /* these two are of the last call */
    uint64_t number;
};

struct job {
    emberq_gpu table;
    struct search *searches;
    uint64_t count, rows;
};

EMBERQ_DEVICE_FN int fetch(emberq_gpu table, uint64_t number, struct row *row, uint32_t *size)
{
    char digits[MAX_DIGITS];
    uint32_t first = MAX_DIGITS;

    do
        digits[--first] = (char)('0' + number % 10);
    while (number /= 10);

    int result = emberq_gpu_call(table, digits + first, MAX_DIGITS - first, row, sizeof *row, size,
                                 EMBERQ_FOREVER);

    return result == 0 && *size != sizeof *row ? -EMSGSIZE : result;
}

EMBERQ_DEVICE_FN int compare(const struct row *row, const struct search *search)
{
    int order = 0;

    for (uint32_t i = 0; order == 0 && i < search->key_size; i++)
        order = row->bytes[i] - search->key.bytes[i];
    return order;
}

EMBERQ_KERNEL(lookup, struct job, job)
{
    if (emberq_grid_thread() >= job.count)
        return;

    struct search *search = &job.searches[emberq_grid_thread()];

    for (uint64_t low = 0, high = job.rows; low < high;) {
        struct row row;

        search->number = low + (high - low) / 2;
        search->error = fetch(job.table, search->number, &row, &search->reply_size);
        if (search->error)
            return;

        int order = compare(&row, search);

        if (order < 0)
            low = search->number + 1;
        else
            high = search->number;
        if (order == 0) {
            search->match = row;
            search->is_found = 1;
        }
    }
}

static void check(const char *failure)
{
    if (failure) {
        fprintf(stderr, "lookup: %s\n", failure);
        exit(1);
    }
}

static void usage(void)
{
    fputs("usage: lookup QUEUE ROWS KEY..., with ROWS over 0 and keys of up to 64 bytes\n", stderr);
    exit(2);
}

static uint64_t parse_rows(const char *text)
{
    char *rest;
    long long rows = strtoll(text, &rest, 10);

    if (rows <= 0 || rows > INT64_MAX / ROW_SIZE || *rest)
        usage();
    return (uint64_t)rows;
}

static struct search *parse_keys(char **keys, size_t count)
{
    struct search *searches = (struct search *)calloc(count, sizeof *searches);

    check(searches ? NULL : "out of memory; give it fewer keys");
    for (size_t i = 0; i < count; i++) {
        searches[i].key_size = (uint32_t)strlen(keys[i]);
        if (searches[i].key_size > ROW_SIZE)
            usage();
        memcpy(searches[i].key.bytes, keys[i], searches[i].key_size);
    }
    return searches;
}

static void run(const char *queue, uint64_t rows, struct search *searches, size_t count)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    size_t size = count * sizeof *searches;
    emberq_stream stream;
    emberq_port *port;
    void *memory;

    options.max_reply = ROW_SIZE;
    check(emberq_stream_create(&stream));
    check(emberq_device_allocate(&memory, size));
    check(emberq_port_open(&port, queue, EMBERQ_CALL, &options) < 0 ? emberq_error() : NULL);

    struct job job = {emberq_port_gpu(port), (struct search *)memory, count, rows};
    uint32_t blocks = (uint32_t)((count - 1) / BLOCK_THREADS + 1);

    check(emberq_stream_copy(stream, memory, searches, size));
    check(EMBERQ_LAUNCH(stream, lookup, blocks, BLOCK_THREADS, &job));
    check(emberq_stream_copy(stream, searches, memory, size));
    emberq_port_close(port);
    emberq_device_free(memory);
    emberq_stream_destroy(stream);
}

static void explain(const struct search *search, const char *queue)
{
    fprintf(stderr, "lookup: row %lu: ", (unsigned long)search->number);
    if (search->error == -EMSGSIZE)
        fprintf(stderr,
                "the reply has %u bytes, not %d; check ROWS and the table, and that '%s' takes "
                "requests of any size\n",
                search->reply_size, ROW_SIZE, queue);
    else if (search->error == -ECONNABORTED)
        fprintf(stderr, "there was no reply; see what the server of '%s' says\n", queue);
    else
        fprintf(stderr, "'%s' was deleted or damaged; create it again and rerun\n", queue);
}

/* Returns the exit status. */
static int report(const struct search *searches, size_t count, const char *queue)
{
    int status = 0;

    for (const struct search *search = searches; search < searches + count; search++) {
        if (search->error) {
            explain(search, queue);
            return 1;
        }
        if (search->is_found) {
            fwrite(&search->match, sizeof search->match, 1, stdout);
        } else {
            fprintf(stderr, "lookup: no row begins with '%.*s'\n", (int)search->key_size,
                    (const char *)search->key.bytes);
            status = 1;
        }
    }
    check(fflush(stdout) || ferror(stdout) ? "cannot write the rows to stdout" : NULL);
    return status;
}

int main(int argc, char **argv)
{
    emberq_device_info device;

    if (argc < 4)
        usage();

    size_t count = (size_t)argc - 3;
    uint64_t rows = parse_rows(argv[2]);
    struct search *searches = parse_keys(argv + 3, count);

    check(emberq_device_describe(&device));
    run(argv[1], rows, searches, count);

    int status = report(searches, count, argv[1]);

    free(searches);
    return status;
}
