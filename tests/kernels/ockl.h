/*
 * What the probes need of ROCm's device library, for a clang that has none of its own. Left
 * undefined, these would be calls, and a kernel that makes a call has a stack and more registers.
 */
#ifndef TESTS_KERNELS_OCKL_H
#define TESTS_KERNELS_OCKL_H

#define OCKL(name, value)                                                                          \
    extern "C" __attribute__((device, always_inline)) inline unsigned long __ockl_get_##name(      \
        unsigned axis)                                                                             \
    {                                                                                              \
        return axis == 0 ? value(x) : axis == 1 ? value(y) : value(z);                             \
    }

#define THREAD(axis) __builtin_amdgcn_workitem_id_##axis()
#define BLOCK(axis) __builtin_amdgcn_workgroup_id_##axis()
#define THREADS(axis) __builtin_amdgcn_workgroup_size_##axis()
#define BLOCKS(axis) (__builtin_amdgcn_grid_size_##axis() / THREADS(axis))

OCKL(local_id, THREAD)
OCKL(group_id, BLOCK)
OCKL(local_size, THREADS)
OCKL(num_groups, BLOCKS)

/* For the two halves of __syncthreads(). */
extern "C" __attribute__((device, always_inline)) inline void
__atomic_work_item_fence(unsigned, unsigned order, unsigned)
{
    if (order == __ATOMIC_RELEASE)
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    else
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#endif
