/*
 * Reads a graph from a text file with an edge on each line, as SNAP, KONECT and Network Repository
 * publish them: two ids of up to 64 bits, parted by blanks or a comma. Further columns are ignored,
 * and so are comments, behind # or %. A Matrix Market file in coordinate form is such a list too.
 */
#ifndef EDGE_LIST_H
#define EDGE_LIST_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Nodes are numbered from 0, in the order of their ids. Both counts are at most two billion. */
struct graph {
    uint32_t nodes, edges;
    uint64_t *ids;     /* the file's name for each node */
    uint32_t *first;   /* node n has the edges from first[n] to just before first[n + 1] */
    uint32_t *targets; /* the node that each edge leads to */
};

/* The path "-" is stdin. If the file is bad, this says why and exits with 1. */
struct graph graph_read(const char *path, bool undirected);
void graph_free(struct graph *graph);

/* Returns the node with this id, or `graph->nodes` if there is none. */
uint32_t graph_find(const struct graph *graph, uint64_t id);

/* Returns NULL, or what is wrong with the text, such as "is negative". */
const char *graph_parse_id(const char *text, uint64_t *id);

#ifdef __cplusplus
}
#endif

#endif
