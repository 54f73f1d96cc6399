/* How a constructor is told to open a call queue. */
#ifndef EMBERQ_DETAIL_KIND_HPP
#define EMBERQ_DETAIL_KIND_HPP

#include <emberq/emberq.h>

namespace embq
{

struct calls_t {
    explicit calls_t() = default;
};

/* As EMBERQ_KIND_CALLS: a missing queue is created as a call queue, and a plain one is refused. */
inline constexpr calls_t calls{};

} // namespace embq

#endif
