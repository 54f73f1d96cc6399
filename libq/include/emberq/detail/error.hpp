/* From the results of the C calls to exceptions. */
#ifndef EMBERQ_DETAIL_ERROR_HPP
#define EMBERQ_DETAIL_ERROR_HPP

#include <cerrno>
#include <string>
#include <system_error>

#include <emberq/emberq.h>

namespace embq::detail
{

[[noreturn]] inline void fail(int result, const std::string &sentence)
{
    throw std::system_error(-result, std::generic_category(), sentence);
}

inline void check(int result)
{
    if (result < 0)
        fail(result, emberq_error());
}

/* A wait with no limit cannot run out, so its -ETIMEDOUT is the daemon's. */
inline bool ran_out(int result, emberq_i64 timeout_ns)
{
    return result == -EAGAIN || (result == -ETIMEDOUT && timeout_ns >= 0);
}

} // namespace embq::detail

#endif
