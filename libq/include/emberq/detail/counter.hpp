/* The counter of counter.h. Zeroed memory is one at 0. */
#ifndef EMBERQ_DETAIL_COUNTER_HPP
#define EMBERQ_DETAIL_COUNTER_HPP

#include <emberq/counter.h>
#include <emberq/detail/timeout.hpp>

namespace embq
{

class counter
{
  public:
    EMBERQ_MEMBER emberq_u64 read(int scope = EMBERQ_SCOPE_SYSTEM) const
    {
        return emberq_counter_read(&counter_, scope);
    }

    /* Returns the value from before. */
    EMBERQ_MEMBER emberq_u64 increment(emberq_u64 amount = 1, int scope = EMBERQ_SCOPE_SYSTEM)
    {
        return emberq_counter_increment(&counter_, amount, scope);
    }

    EMBERQ_MEMBER void set(emberq_u64 value, int scope = EMBERQ_SCOPE_SYSTEM)
    {
        emberq_counter_set(&counter_, value, scope);
    }

    EMBERQ_MEMBER void reset(int scope = EMBERQ_SCOPE_SYSTEM)
    {
        emberq_counter_reset(&counter_, scope);
    }

    /* Returns 0 once it has reached `level`, or else -EAGAIN or -ETIMEDOUT. */
    EMBERQ_MEMBER int wait(emberq_u64 level, detail::timeout timeout = EMBERQ_FOREVER,
                           int scope = EMBERQ_SCOPE_SYSTEM) const
    {
        return emberq_counter_wait(&counter_, level, timeout.nanoseconds(), scope);
    }

    /* Returns 0, or -EAGAIN with nothing claimed if that would take it past `limit`. */
    EMBERQ_MEMBER int try_claim(emberq_u64 count, emberq_u64 limit, emberq_u64 &first,
                                int scope = EMBERQ_SCOPE_SYSTEM)
    {
        return emberq_counter_try_claim(&counter_, count, limit, &first, scope);
    }

    EMBERQ_MEMBER emberq_counter *handle()
    {
        return &counter_;
    }

  private:
    emberq_counter counter_ = {0};
};

} // namespace embq

#endif
