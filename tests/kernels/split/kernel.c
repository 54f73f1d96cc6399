/* A kernel in another file than the one that opens its port. */
#include <emberq/gpu.h>

EMBERQ_KERNEL(idle, emberq_gpu, queue)
{
    (void)queue;
}
