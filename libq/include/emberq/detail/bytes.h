/*
 * A request or a reply, as a call site passes it. One whose size is a short constant goes through
 * registers like a value, and its address is never looked at.
 */
#ifndef EMBERQ_DETAIL_BYTES_H
#define EMBERQ_DETAIL_BYTES_H

#include <emberq/detail/box.h>
#include <emberq/detail/copy.h>

struct emberq_bytes {
    unsigned char *data;
    emberq_u32 size;
    emberq_u32 alignment; /* a constant, which is 0 unless they go as a value */
};

EMBERQ_INLINE struct emberq_bytes emberq_bytes_at(const void *data, emberq_u64 size,
                                                  emberq_u32 alignment)
{
    struct emberq_bytes bytes = {(unsigned char *)data, size >> 32 ? ~0U : (emberq_u32)size,
                                 size <= EMBERQ_CELL_BYTES ? alignment : 0};

    return bytes;
}

/* The same for what is written to. */
EMBERQ_INLINE struct emberq_bytes emberq_room_at(void *data, emberq_u64 size, emberq_u32 alignment)
{
    return emberq_bytes_at(data, size, alignment);
}

/*
 * EMBERQ_ALIGNMENT_OF(data, size) is 0 unless the size is a constant. NVRTC cannot tell that at
 * all, and nvcc's device code only in a template's argument.
 */
#ifdef __CUDACC_RTC__
#define EMBERQ_ALIGNMENT_OF(data, size) 0
#elif defined(__cplusplus)
extern "C++" {
template <emberq_u32 number> struct emberq_constant {
    enum : emberq_u32 {
        value = number
    };
};

template <typename T> EMBERQ_DEVICE_FN emberq_constant<alignof(T)> emberq_aligned_as(const T *)
{
    return {};
}

EMBERQ_DEVICE_FN emberq_constant<1> emberq_aligned_as(const void *)
{
    return {};
}
}
#define EMBERQ_ALIGNMENT_OF(data, size)                                                            \
    (emberq_constant < __builtin_constant_p(size) ? decltype(emberq_aligned_as(data))::value       \
                                                  : 0U > ::value)
#else
#define EMBERQ_ALIGNMENT_OF(data, size) __builtin_constant_p(size)
#endif

#define EMBERQ_BYTES_AT(data, size) emberq_bytes_at(data, size, EMBERQ_ALIGNMENT_OF(data, size))
#define EMBERQ_ROOM_AT(data, size) emberq_room_at(data, size, EMBERQ_ALIGNMENT_OF(data, size))

/* What has to be the same in the lanes that run one copy of a call's code. */
EMBERQ_INLINE emberq_u32 emberq_bytes_form(const struct emberq_bytes *bytes)
{
    return bytes->alignment ? bytes->size + 1 : 0;
}

/* The box of a port, which begins `at` chunks behind the address in its extras. */
EMBERQ_INLINE struct emberq_box emberq_box_of(emberq_u64 extras, emberq_u64 at)
{
    struct emberq_box box = {(struct emberq_chunk *)(extras & ~EMBERQ_EXTRA_FLAGS) + at,
                             1U << (extras >> EMBERQ_EXTRA_SLOTS_AT & 31),
                             1U << (extras >> EMBERQ_EXTRA_ROOM_AT & 31)};

    return box;
}

#endif
