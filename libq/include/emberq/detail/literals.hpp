/*
 * embq::literals is std::chrono_literals, but also in nvcc's kernels, which may not call those.
 * An operator that takes an integer is preferred to the library's templates, and gives their types.
 */
#ifndef EMBERQ_DETAIL_LITERALS_HPP
#define EMBERQ_DETAIL_LITERALS_HPP

#include <chrono>

#ifdef __NVCC__
#pragma GCC system_header /* the suffixes are reserved ones */
#endif

namespace embq::literals
{

using namespace std::chrono_literals;

#ifdef __NVCC__
#define EMBERQ_LITERAL(name, unit)                                                                 \
    constexpr __host__ __device__ std::chrono::unit name(unsigned long long count)                 \
    {                                                                                              \
        return __builtin_bit_cast(std::chrono::unit, count);                                       \
    }

EMBERQ_LITERAL(operator""ns, nanoseconds)
EMBERQ_LITERAL(operator""us, microseconds)
EMBERQ_LITERAL(operator""ms, milliseconds)
EMBERQ_LITERAL(operator""s, seconds)
EMBERQ_LITERAL(operator""min, minutes)
EMBERQ_LITERAL(operator""h, hours)
#endif

} // namespace embq::literals

#endif
