/* Correct uses of the logging macros, for every compiler. None may draw a warning. */
#include <emberq/log.h>

#ifdef EMBERQ_DEVICE_ONLY
#define PRIu64 "lu"
#else
#include <inttypes.h>
#include <stdbool.h>
#endif

#ifdef EMBERQ_GPU_COMPILER
#define KERNEL extern "C" __global__ void
#define CALLED static __device__
#else
#define KERNEL extern void
#define CALLED static
#endif

enum colour {
    RED,
    GREEN
};

struct cell {
    unsigned age : 3;
    int charge : 5;
    enum colour colour;
    bool is_alive;
    volatile int turn;
    short depth;
    float heat;
    emberq_u64 id;
    char name[8];
};

CALLED void every_type(emberq_gpu log, const struct cell *cell)
{
    EMBERQ_LOG(log, "%u %d %d %d %d %d %hd %g %" PRIu64 " %c %zu %lld %.*s %s %p", cell->age,
               cell->charge, cell->colour, GREEN, cell->is_alive, cell->turn, cell->depth,
               cell->heat, cell->id, 'x', sizeof *cell, -1LL, 8, cell->name, __func__,
               (const void *)cell);
}

CALLED int every_place(emberq_gpu log, int step)
{
    int only_logged = step + 1;

    if (step)
        EMBERQ_LOG(log, "%d", only_logged);
    else
        EMBERQ_LOG(log, "");
    if (step > 1)
        EMBERQ_CHECK(log, step % 2, "100%% odd");
    else if (!EMBERQ_CHECK(log, step < 0, "%d", step))
        return 1;
    return 0;
}

#ifdef __cplusplus
template <class Value, int Size> CALLED void in_a_template(const emberq_gpu &log, Value value)
{
    auto lambda = [=](int step) { EMBERQ_LOG(log, "%d %d %g %s", step, Size, value, __func__); };

    lambda(EMBERQ_CHECK(log, value < Size, "%g", value));
}
#endif

KERNEL calls(emberq_gpu log, const struct cell *cell, int step)
{
    every_type(log, cell);
    every_place(log, step);
#ifdef __cplusplus
    in_a_template<float, 4>(log, cell->heat);
#endif
}
