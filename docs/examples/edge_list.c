#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "edge_list.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_EDGES 1000000000
#define BLANKS " \t"
#define DIGITS "0123456789"

struct reader {
    const char *name;
    unsigned long line;
    bool undirected;
    bool is_matrix;   /* Matrix Market, whose first line of numbers is a size and no edge */
    bool has_size;    /* that line has been read */
    uint64_t entries; /* the edges that it promises */
    uint64_t *ends;   /* two ids for each edge */
    size_t count, capacity;
};

#define REFUSE(reader, format, ...)                                                                \
    errx(1, "%s:%lu: " format, (reader)->name, (reader)->line, ##__VA_ARGS__)

static void *allocated(const struct reader *reader, void *memory)
{
    if (!memory)
        errx(1, "%s: the graph does not fit in memory", reader->name);
    return memory;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

const char *graph_parse_id(const char *text, uint64_t *id)
{
    const char *digits = text + (*text == '-');

    if (!*digits || digits[strspn(digits, DIGITS)])
        return "is not a whole number";
    if (*text == '-')
        return "is negative";
    errno = 0;
    *id = strtoull(text, NULL, 10);
    return errno ? "is too large for 64 bits" : NULL;
}

/* Returns the line without its end, and without a byte order mark. */
static char *text_of(const struct reader *reader, char *line, size_t size)
{
    if (starts_with(line, "\x1f\x8b"))
        REFUSE(reader, "this is gzip data; pipe it through zcat, with - for the file");
    if (starts_with(line, "PK\3\4") || starts_with(line, "BZh"))
        REFUSE(reader, "this is a zip or bzip2 archive; unpack it first");
    if (starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff"))
        REFUSE(reader, "this is UTF-16; convert it with iconv -f UTF-16 -t UTF-8");
    if (strlen(line) < size)
        REFUSE(reader, "there is a NUL byte, as in binary data or UTF-16; it must be plain text");
    while (size && strchr("\r\n", line[size - 1]))
        line[--size] = '\0';
    if (strchr(line, '\r'))
        REFUSE(reader, "a line ends with a lone CR; convert the file with tr '\\r' '\\n'");
    return starts_with(line, "\xef\xbb\xbf") ? line + 3 : line;
}

/* A comment on the first line can change the meaning of the rest. */
static void read_banner(struct reader *reader, const char *line)
{
    const char *words = line + strspn(line, "#%" BLANKS);

    reader->is_matrix = starts_with(words, "MatrixMarket");
    if (reader->is_matrix && !strcasestr(words, "coordinate"))
        REFUSE(reader, "this Matrix Market file lists no edges; save it in coordinate form");
    if (*line == '%' && (starts_with(words, "bip ") || strcmp(words, "bip") == 0))
        REFUSE(reader, "the graph is bipartite, so an id means one node in the first column and "
                       "another in the second; renumber one column, and remove this line");

    bool is_symmetric = reader->is_matrix
                            ? !strcasestr(words, "general")
                            : starts_with(words, "sym ") || starts_with(words, "Undirected ");

    if (is_symmetric && !reader->undirected)
        warnx("%s says that it is undirected; without --undirected, each edge leads one way only",
              reader->name);
}

/* Cuts the next column off `*rest`, which is NULL after the last. */
static uint64_t read_number(const struct reader *reader, char **rest, const char *separators)
{
    if (!*rest)
        REFUSE(reader, "%s",
               reader->is_matrix && !reader->has_size
                   ? "Matrix Market's size line must come first, with rows, columns and entries"
                   : "there is only one id, and an edge needs two");
    *rest += strspn(*rest, BLANKS);

    char *word = strsep(rest, separators);
    uint64_t number = 0;

    for (size_t size = strlen(word); size && strchr(BLANKS, word[size - 1]);)
        word[--size] = '\0';

    const char *fault = graph_parse_id(word, &number);

    if (fault)
        REFUSE(reader, "'%.40s' %s; %s", word, fault,
               reader->count || strspn(word, "+-." DIGITS)
                   ? "an edge is two ids from 0 up, parted by blanks or by a comma"
                   : "if this is a header row, put # in front of it");
    if (*rest && !(*rest)[strspn(*rest, BLANKS)])
        *rest = NULL;
    return number;
}

static void add_edge(struct reader *reader, uint64_t from, uint64_t to)
{
    if (reader->count == MAX_EDGES)
        REFUSE(reader, "there are more than %d edges", MAX_EDGES);
    if (reader->count == reader->capacity) {
        reader->capacity = 2 * reader->capacity + 1024;
        reader->ends = (uint64_t *)allocated(
            reader, realloc(reader->ends, 2 * reader->capacity * sizeof from));
    }
    reader->ends[2 * reader->count] = from;
    reader->ends[2 * reader->count++ + 1] = to;
}

static void read_line(struct reader *reader, char *line)
{
    line += strspn(line, BLANKS);
    if (reader->line == 1 && (*line == '#' || *line == '%'))
        read_banner(reader, line);
    line[strcspn(line, "#")] = '\0';
    if (*line == '%' || !line[strspn(line, "," BLANKS)])
        return;

    /* A line keeps to one kind of separator, or `1,000 2,000` would be an edge from 1 to 0. */
    const char *gap = line + strcspn(line, "," BLANKS);
    const char *separators = gap[strspn(gap, BLANKS)] == ',' ? "," : BLANKS;
    uint64_t from = read_number(reader, &line, separators);
    uint64_t to = read_number(reader, &line, separators);

    if (!reader->is_matrix || reader->has_size) {
        add_edge(reader, from, to);
        return;
    }
    reader->entries = read_number(reader, &line, separators);
    reader->has_size = true;
    if (from != to)
        REFUSE(reader, "the matrix is not square, so its rows and columns are not the same nodes");
}

static void read_file(struct reader *reader, FILE *file)
{
    char *line = NULL;
    size_t capacity = 0;

    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0;) {
        reader->line++;
        read_line(reader, text_of(reader, line, (size_t)size));
    }
    if (!feof(file))
        err(1, "%s", reader->name);
    free(line);
    if (reader->is_matrix && reader->entries != reader->count)
        errx(1, "%s: its size line promises %llu entries, but it has %zu", reader->name,
             (unsigned long long)reader->entries, reader->count);
    if (!reader->count)
        errx(1, "%s: it has no edges", reader->name);
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

uint32_t graph_find(const struct graph *graph, uint64_t id)
{
    const uint64_t *found =
        (const uint64_t *)bsearch(&id, graph->ids, graph->nodes, sizeof id, compare_ids);

    return found ? (uint32_t)(found - graph->ids) : graph->nodes;
}

/* Afterwards `reader->ends` has nodes in the place of ids. */
static void number_nodes(struct graph *graph, struct reader *reader)
{
    size_t count = 2 * reader->count;
    uint64_t *ids = (uint64_t *)allocated(reader, malloc(count * sizeof *ids));

    memcpy(ids, reader->ends, count * sizeof *ids);
    qsort(ids, count, sizeof *ids, compare_ids);
    graph->nodes = 1;
    for (size_t i = 1; i < count; i++)
        if (ids[i] != ids[graph->nodes - 1])
            ids[graph->nodes++] = ids[i];
    graph->ids = (uint64_t *)allocated(reader, realloc(ids, graph->nodes * sizeof *ids));
    for (size_t i = 0; i < count; i++)
        reader->ends[i] = graph_find(graph, reader->ends[i]);
}

/* A counting sort. An edge leads from end i to end i ^ 1: from each even one, or from all. */
static void group_edges(struct graph *graph, const struct reader *reader)
{
    size_t count = 2 * reader->count, step = reader->undirected ? 1 : 2;

    graph->edges = (uint32_t)(count / step);
    graph->first = (uint32_t *)allocated(reader, calloc(graph->nodes + 1, sizeof(uint32_t)));
    graph->targets = (uint32_t *)allocated(reader, calloc(graph->edges, sizeof(uint32_t)));
    for (size_t i = 0; i < count; i += step)
        graph->first[reader->ends[i]]++;
    for (uint32_t node = 0; node < graph->nodes; node++)
        graph->first[node + 1] += graph->first[node];
    for (size_t i = count; i > 0;) {
        i -= step;
        graph->targets[--graph->first[reader->ends[i]]] = (uint32_t)reader->ends[i ^ 1];
    }
}

struct graph graph_read(const char *path, bool undirected)
{
    bool is_stdin = strcmp(path, "-") == 0;
    struct reader reader = {is_stdin ? "stdin" : path, 0, undirected, false, false, 0, NULL, 0, 0};
    FILE *file = is_stdin ? stdin : fopen(path, "r");
    struct graph graph;

    if (!file)
        err(1, "%s", path);
    read_file(&reader, file);
    if (!is_stdin)
        fclose(file);
    number_nodes(&graph, &reader);
    group_edges(&graph, &reader);
    free(reader.ends);
    return graph;
}

void graph_free(struct graph *graph)
{
    free(graph->ids);
    free(graph->first);
    free(graph->targets);
}
