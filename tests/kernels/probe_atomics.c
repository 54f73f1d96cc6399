/* The fences, minima and maxima, whose machine code gpu_atomics.py reads. */
#include <emberq/atomic.h>

#ifdef EMBERQ_GPU_COMPILER
#define PROBE extern "C" __global__ void
#else
#define PROBE __attribute__((unused)) static void
#endif

#define EXTREMES(words)                                                                            \
    (emberq_atomic_min(&(words)[0], 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE) +                      \
     emberq_atomic_max(&(words)[1], 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE) +                      \
     emberq_atomic_min_signed(&(words)[2], 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE) +               \
     emberq_atomic_max_signed(&(words)[3], 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE))

PROBE probe_extremes(int *narrow, emberq_u64 *wide)
{
    narrow[4] = EXTREMES(narrow);
    wide[4] = EXTREMES(wide);
}

/* The fence follows a load, which is when a compiler believes that it has nothing to wait for. */
#define FENCE_PROBE(name, order, scope)                                                            \
    PROBE name(emberq_u64 *words)                                                                  \
    {                                                                                              \
        emberq_u64 seen = emberq_atomic_load(&words[0], EMBERQ_RELAXED, scope);                    \
                                                                                                   \
        if (seen) {                                                                                \
            emberq_atomic_fence(order, scope);                                                     \
            emberq_atomic_store(&words[1], seen, EMBERQ_RELAXED, scope);                           \
        }                                                                                          \
    }

FENCE_PROBE(probe_relaxed, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM)
FENCE_PROBE(probe_acquire, EMBERQ_ACQUIRE, EMBERQ_SCOPE_SYSTEM)
FENCE_PROBE(probe_release, EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM)
FENCE_PROBE(probe_acq_rel, EMBERQ_ACQ_REL, EMBERQ_SCOPE_DEVICE)
FENCE_PROBE(probe_seq_cst, EMBERQ_SEQ_CST, EMBERQ_SCOPE_DEVICE)
FENCE_PROBE(probe_in_block, EMBERQ_SEQ_CST, EMBERQ_SCOPE_BLOCK)
