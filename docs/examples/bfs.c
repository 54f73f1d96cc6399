/*
 * bfs FILE SOURCE QUEUE: shortest paths in one launch, with the frontier in a FIFO. No thread waits
 * for a level to end, so a longer path can reach a node first. The shorter one then lowers its
 * distance, and puts its edges on the work list again.
 *
 *   cc bfs.c edge_list.c -lemberq      or with hipcc -x hip, or nvcc -x cu
 */
#include <err.h>
#include <string.h>

#include <emberq/fifo.h>
#include <emberq/gpu.h>

#include "edge_list.h"

#define BLOCK_THREADS 64
#define SLICE_EDGES 64
#define UNREACHED UINT32_MAX

static const char usage[] =
    "usage: bfs [--undirected] FILE SOURCE QUEUE\n"
    "Prints the id and the distance in hops of each node that the node SOURCE reaches.\n"
    "FILE, or - for stdin, has an edge on each line: from one id to another, or with\n"
    "--undirected both ways. Progress goes to QUEUE, which is sealed at the end:\n"
    "  emberq pop QUEUE --follow --struct 'uint32_t reached, nodes, done;'\n";

struct progress {
    uint32_t reached, nodes, done;
};

/* A piece of work: up to SLICE_EDGES of a node's edges, so that many threads share a hub. */
struct slice {
    uint32_t node, edge;
};

struct outcome {
    uint32_t reached;
    int searched, posted; /* the results of the work list, and of the last push to QUEUE */
};

struct job {
    emberq_fifo frontier;
    emberq_gpu progress;
    uint32_t nodes;
    uint32_t *first, *targets; /* as in struct graph */
    uint32_t *hops;            /* for each node, the shortest distance so far */
    uint32_t *queued;          /* for each slice, whether it is in the frontier */
    struct outcome *outcome;
};

/*
 * Sets a slice's flag, and returns what it was. A slice is in the frontier at most once, so a FIFO
 * with room for all cannot overflow. A thread that lowers a distance and finds the flag set can
 * leave it at that: it releases here, and whoever clears the flag acquires, and sees the distance.
 */
EMBERQ_DEVICE_FN uint32_t set_queued(const struct job *job, struct slice slice, uint32_t queued)
{
    return emberq_atomic_exchange(&job->queued[slice.node + slice.edge / SLICE_EDGES], queued,
                                  EMBERQ_ACQ_REL, EMBERQ_SCOPE_DEVICE);
}

/* It never waits. The port has a ring of its own, and the smallest holds all of a run's records. */
EMBERQ_DEVICE_FN int post(const struct job *job, uint32_t reached, uint32_t done)
{
    struct progress record = {reached, job->nodes, done};

    return emberq_gpu_push_value(job->progress, &record, 0);
}

EMBERQ_DEVICE_FN void reach(const struct job *job, uint32_t node, uint32_t hops)
{
    uint32_t before =
        emberq_atomic_min(&job->hops[node], hops, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);

    if (before <= hops)
        return;
    if (before == UNREACHED) {
        uint32_t reached =
            emberq_wave_increment(&job->outcome->reached, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE) + 1;

        if (reached % (job->nodes / 100 + 1) == 0)
            post(job, reached, 0);
    }
    for (struct slice slice = {node, job->first[node]}; slice.edge < job->first[node + 1];
         slice.edge += SLICE_EDGES)
        if (!set_queued(job, slice, 1))
            emberq_fifo_push(job->frontier, &slice, 0);
}

EMBERQ_KERNEL(bfs, struct job, job)
{
    struct slice slice = {0, 0};
    int result;

    EMBERQ_FIFO_FOR_EACH (job.frontier, &slice, &result) {
        set_queued(&job, slice, 0);

        uint32_t hops =
            emberq_atomic_load(&job.hops[slice.node], EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);

        for (uint32_t edge = slice.edge;
             edge < slice.edge + SLICE_EDGES && edge < job.first[slice.node + 1]; edge++)
            reach(&job, job.targets[edge], hops + 1);
    }
    if (emberq_grid_thread() == 0) {
        job.outcome->searched = result;
        if (result == -EPIPE)
            job.outcome->posted = post(&job, job.outcome->reached, 1);
    }
}

static void check(const char *failure)
{
    if (failure)
        errx(1, "%s", failure);
}

static void *host_memory(size_t size)
{
    void *memory = size ? calloc(1, size) : NULL;

    check(memory ? NULL : "the graph does not fit in memory");
    return memory;
}

/* Device memory with these bytes, or with zeros. */
static void *upload(emberq_stream stream, const void *bytes, size_t size)
{
    void *memory;

    check(emberq_device_allocate(&memory, size));
    if (bytes)
        check(emberq_stream_copy(stream, memory, bytes, size));
    return memory;
}

/* A FIFO's memory holds no address, so the host can push the first work and copy it over. */
static void *upload_frontier(emberq_stream stream, const struct graph *graph, uint32_t source,
                             uint32_t capacity)
{
    size_t size = emberq_fifo_bytes(sizeof(struct slice), capacity);
    void *bytes = host_memory(size);
    emberq_fifo frontier = emberq_fifo_at(bytes, sizeof(struct slice), capacity);

    for (struct slice slice = {source, graph->first[source]}; slice.edge < graph->first[source + 1];
         slice.edge += SLICE_EDGES)
        emberq_fifo_push(frontier, &slice, 0);

    void *memory = upload(stream, bytes, size);

    free(bytes);
    return memory;
}

/* Fills in `hops`, and returns the result of the last push to the port. */
static int search(const emberq_device_info *device, const struct graph *graph, uint32_t source,
                  emberq_port *port, uint32_t *hops)
{
    uint32_t slices = graph->nodes + graph->edges / SLICE_EDGES;
    struct outcome outcome = {1, 0, 0};
    emberq_stream stream;
    struct job job;

    check(emberq_stream_create(&stream));
    for (uint32_t node = 0; node < graph->nodes; node++)
        hops[node] = node == source ? 0 : UNREACHED;

    void *frontier = upload_frontier(stream, graph, source, slices);
    uint32_t threads = slices < device->resident_threads ? slices : device->resident_threads;

    job.frontier = emberq_fifo_at(frontier, sizeof(struct slice), slices);
    job.progress = emberq_port_gpu(port);
    job.nodes = graph->nodes;
    job.first = (uint32_t *)upload(stream, graph->first, (graph->nodes + 1) * sizeof(uint32_t));
    job.targets = (uint32_t *)upload(stream, graph->targets, graph->edges * sizeof(uint32_t));
    job.hops = (uint32_t *)upload(stream, hops, graph->nodes * sizeof(uint32_t));
    job.queued = (uint32_t *)upload(stream, NULL, slices * sizeof(uint32_t));
    job.outcome = (struct outcome *)upload(stream, &outcome, sizeof outcome);

    check(EMBERQ_LAUNCH(stream, bfs, (threads - 1) / BLOCK_THREADS + 1, BLOCK_THREADS, &job));
    check(emberq_stream_copy(stream, hops, job.hops, graph->nodes * sizeof(uint32_t)));
    check(emberq_stream_copy(stream, &outcome, job.outcome, sizeof outcome));
    check(outcome.searched == -EPIPE ? NULL : "the work list failed");

    emberq_device_free(job.outcome);
    emberq_device_free(job.queued);
    emberq_device_free(job.hops);
    emberq_device_free(job.targets);
    emberq_device_free(job.first);
    emberq_device_free(frontier);
    emberq_stream_destroy(stream);
    return outcome.posted;
}

int main(int argc, char **argv)
{
    bool undirected = argc > 1 && strcmp(argv[1], "--undirected") == 0;
    char **words = argv + 1 + undirected;
    emberq_device_info device;
    emberq_port *port;
    uint64_t id;

    if (argc - undirected != 4 || strncmp(words[0], "--", 2) == 0 || words[2][0] == '-') {
        fputs(usage, stderr);
        return 2;
    }

    const char *fault = graph_parse_id(words[1], &id);

    if (fault)
        errx(2, "SOURCE is a node's id, and '%s' %s", words[1], fault);
    check(emberq_device_describe(&device));

    struct graph graph = graph_read(words[0], undirected);
    uint32_t source = graph_find(&graph, id);

    if (source == graph.nodes)
        errx(1, "no edge has the node %s; the ids go from %llu to %llu", words[1],
             (unsigned long long)graph.ids[0], (unsigned long long)graph.ids[graph.nodes - 1]);
    check(emberq_port_open(&port, words[2], EMBERQ_PUSH, NULL) < 0 ? emberq_error() : NULL);

    uint32_t *hops = (uint32_t *)host_memory(graph.nodes * sizeof *hops);
    int posted = search(&device, &graph, source, port, hops);

    /* The distances are good whatever has become of the queue. */
    if (posted < 0)
        warnx("progress was lost: '%s' %s", words[2],
              posted == -EMSGSIZE ? "takes no messages of 12 bytes" : "was deleted or damaged");
    if (emberq_port_seal(port) < 0)
        warnx("%s", emberq_error());
    emberq_port_close(port);

    for (uint32_t node = 0; node < graph.nodes; node++)
        if (hops[node] != UNREACHED)
            printf("%llu\t%u\n", (unsigned long long)graph.ids[node], hops[node]);
    if (fflush(stdout) || ferror(stdout))
        err(1, "cannot write the distances");
    free(hops);
    graph_free(&graph);
    return 0;
}
