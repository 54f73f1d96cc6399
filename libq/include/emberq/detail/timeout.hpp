/* From a duration to the nanoseconds of the C calls, on a device too. */
#ifndef EMBERQ_DETAIL_TIMEOUT_HPP
#define EMBERQ_DETAIL_TIMEOUT_HPP

#include <emberq/detail/value.hpp>

namespace embq::detail
{

/*
 * It rounds up. A time that is negative or not a number is 0, and one too long to count has no end.
 * Ticks of whole nanoseconds are exact, and the rest go through a double.
 */
template <class Period, class Count> EMBERQ_MEMBER emberq_i64 nanoseconds_of_ticks(Count ticks)
{
    constexpr emberq_u64 second = 1000000000;
    constexpr emberq_u64 longest = ~0UL >> 1;

    if (!(ticks > 0))
        return 0;
    if constexpr (!is_same<Count, double> && second % Period::den == 0 &&
                  Period::num <= longest / second) {
        constexpr emberq_u64 tick = second / Period::den * Period::num;

        return (emberq_u64)ticks > longest / tick ? EMBERQ_FOREVER
                                                  : (emberq_i64)((emberq_u64)ticks * tick);
    } else {
        double exact = (double)ticks * ((double)Period::num * 1e9) / (double)Period::den;
        emberq_i64 whole = exact < (double)longest ? (emberq_i64)exact : EMBERQ_FOREVER;

        return whole >= 0 && (whole == 0 || (double)whole < exact) ? whole + 1 : whole;
    }
}

template <class Rep, bool = (sizeof(Rep) > 8 || is_one_of<Rep, float, double>)> struct count_of {
    using type = Rep;
};

template <class Rep> struct count_of<Rep, true> {
    using type = double;
};

#ifndef EMBERQ_DEVICE_ONLY
/* For the host, where the count may be a long double, which no device has. */
template <class Duration> emberq_i64 nanoseconds_of(const Duration &duration)
{
    using count = typename count_of<typename Duration::rep>::type;

    return nanoseconds_of_ticks<typename Duration::period>(static_cast<count>(duration.count()));
}
#endif

template <class Number, bool = is_one_of<Number, float, double, long double>> struct if_floating {
};

template <class Number> struct if_floating<Number, true> {
    using type = void;
};

/* A duration of std::chrono or of cuda::std::chrono, or else nanoseconds as the C calls take. */
class timeout
{
  public:
    EMBERQ_MEMBER timeout(emberq_i64 nanoseconds) : nanoseconds_(nanoseconds)
    {
    }

    /* In a kernel, nvcc calls no function of the standard library, not even count(). */
    template <template <class, class> class Duration, class Rep, class Period,
              class = decltype(Period::den)>
    EMBERQ_MEMBER timeout(Duration<Rep, Period> duration)
        : nanoseconds_(nanoseconds_of_ticks<Period>(
              static_cast<typename count_of<Rep>::type>(detail::bit_cast<Rep>(duration))))
    {
        static_assert(sizeof duration == sizeof(Rep), "a duration is its count alone");
    }

    /* A bare 0.5 has no unit. */
    template <class Number, class = typename if_floating<Number>::type> timeout(Number) = delete;

    EMBERQ_MEMBER emberq_i64 nanoseconds() const
    {
        return nanoseconds_;
    }

  private:
    emberq_i64 nanoseconds_;
};

} // namespace embq::detail

#endif
