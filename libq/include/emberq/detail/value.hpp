/* What the C++ classes share: how their device calls are declared, and how they keep a value. */
#ifndef EMBERQ_DETAIL_VALUE_HPP
#define EMBERQ_DETAIL_VALUE_HPP

#include <emberq/detail/copy.h>

/*
 * The C calls are static, and differ with the compiler of their file. A function around one is
 * always inlined, so that the linker has no copy to share among files.
 */
#if defined(__CUDACC_RTC__)
#define EMBERQ_MEMBER __device__ __forceinline__
#elif defined(EMBERQ_GPU_COMPILER)
#define EMBERQ_MEMBER __host__ __device__ inline __attribute__((always_inline))
#else
#define EMBERQ_MEMBER inline __attribute__((always_inline))
#endif

/* In an old HIP, float4 and its like have an assignment of their own, which only copies. */
#ifdef __HIP__
#define EMBERQ_IS_COPYABLE(T)                                                                      \
    (__is_trivially_copyable(T) ||                                                                 \
     (!__is_trivially_copyable(float4) && __is_trivially_constructible(T, const T &)))
#else
#define EMBERQ_IS_COPYABLE(T) __is_trivially_copyable(T)
#endif

#define EMBERQ_REQUIRE_COPYABLE(name, T)                                                           \
    static_assert(EMBERQ_IS_COPYABLE(T),                                                           \
                  "embq::" name "<T> copies the bytes of a T, so T must be trivially copyable")

#define EMBERQ_REQUIRE_REPLY(Reply)                                                                \
    static_assert(EMBERQ_IS_COPYABLE(Reply),                                                       \
                  "the bytes of a reply are copied, so its type must be trivially copyable")

namespace embq::detail
{

/* The run-time compilers have no <type_traits>. */
template <class A, class B> inline constexpr bool is_same = false;
template <class A> inline constexpr bool is_same<A, A> = true;

template <class T, class... Types> inline constexpr bool is_one_of = (is_same<T, Types> || ...);

/* Room for a T that needs no constructor of it. Copying bytes into it makes the T. */
template <class T> union storage {
    EMBERQ_MEMBER storage()
    {
    }

    EMBERQ_MEMBER storage(const storage &other)
    {
        *this = other;
    }

    EMBERQ_MEMBER storage &operator=(const storage &other)
    {
        if (this != &other)
            EMBERQ_MEMCPY(address(), (const void *)&other, sizeof(T));
        return *this;
    }

    EMBERQ_MEMBER void *address()
    {
        return this;
    }

    T value;
};

template <class To, class From> EMBERQ_MEMBER To bit_cast(const From &from)
{
    storage<To> to;

    EMBERQ_MEMCPY(to.address(), (const void *)__builtin_addressof(from), sizeof(To));
    return to.value;
}

} // namespace embq::detail

#endif
