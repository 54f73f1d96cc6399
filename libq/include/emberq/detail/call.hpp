/* How a kernel calls a member function: with which lanes, and with which body for a loop. */
#ifndef EMBERQ_DETAIL_CALL_HPP
#define EMBERQ_DETAIL_CALL_HPP

#include <emberq/detail/value.hpp>

/*
 * The host back end tells calls apart by their place in the source, and a member function is one
 * place. So each takes its caller's as a default argument. Only clang knows the column.
 */
#if defined(EMBERQ_GPU_COMPILER)
#define EMBERQ_HERE ::embq::detail::site(0, 0)
#elif defined(__clang__)
#define EMBERQ_HERE ::embq::detail::site(__builtin_LINE(), __builtin_COLUMN())
#else
#define EMBERQ_HERE ::embq::detail::site(__builtin_LINE(), 0)
#endif

namespace embq::detail
{

/* A site has three bits for it. */
enum class call {
    port_push,
    port_pop,
    port_loop,
    port_call,
    port_reply,
    fifo_push,
    fifo_pop,
    fifo_loop
};

class site
{
  public:
    EMBERQ_MEMBER site(emberq_u32 line, emberq_u32 column) : line_(line), column_(column)
    {
    }

    /*
     * There is no __COUNTER__ to order it by, so it is negative: earlier than every call of C,
     * whose masks a program can see.
     */
    EMBERQ_MEMBER emberq_lanes active([[maybe_unused]] call kind) const
    {
#ifdef EMBERQ_GPU_PASS
        return (emberq_lanes)emberq_raw_active();
#else
        emberq_u32 order = line_ << 11 | (column_ & 255) << 3 | (emberq_u32)kind;

        return emberq_active_at(1UL << 63 | (emberq_u64)order << 32 | line_);
#endif
    }

  private:
    [[maybe_unused]] emberq_u32 line_, column_;
};

/* A body that returns nothing counts as returning 0. It may be for the host or the device alone. */
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Body, class T> EMBERQ_MEMBER int run_body(Body &body, T &value)
{
    using result = decltype(body(value));

    static_assert(is_one_of<result, void, int>,
                  "the body of for_each() returns nothing, or an int that is 0 to go on");
    if constexpr (is_same<result, void>)
        return body(value), 0;
    else
        return body(value);
}

#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Body, class T> EMBERQ_MEMBER decltype(auto) reply_of(Body &body, T &request)
{
    static_assert(!is_same<decltype(body(request)), void>, "the body of serve() returns the reply");
    return body(request);
}

} // namespace embq::detail

#endif
