/* A FIFO as its users see it: an emberq_fifo with a type. The results are those of fifo.h. */
#ifndef EMBERQ_DETAIL_FIFO_REF_HPP
#define EMBERQ_DETAIL_FIFO_REF_HPP

#include <emberq/detail/call.hpp>
#include <emberq/detail/timeout.hpp>
#include <emberq/fifo.h>

namespace embq
{
namespace detail
{

/* Ends a body that an exception has left, or every other loop would wait for it. */
struct running_body {
    EMBERQ_MEMBER ~running_body()
    {
        if (each)
            emberq_fifo_each_end(each);
    }

    emberq_fifo_each *each; /* NOLINT(misc-non-private-member-variables-in-classes) */
};

} // namespace detail

template <class T> class fifo_ref
{
    EMBERQ_REQUIRE_COPYABLE("fifo_ref", T);
    static_assert(sizeof(T) <= EMBERQ_FIFO_MAX_ITEM_SIZE, "a FIFO's item has at most 1 MiB");

  public:
    using value_type = T;

    /* The memory that it needs, or 0 for a bad capacity. */
    static EMBERQ_MEMBER constexpr emberq_u64 bytes(emberq_u64 capacity)
    {
        return emberq_fifo_bytes(sizeof(T), capacity);
    }

    fifo_ref() = default;

    EMBERQ_MEMBER fifo_ref(void *zeroed_memory, emberq_u64 capacity)
        : fifo_(emberq_fifo_at(zeroed_memory, sizeof(T), capacity))
    {
    }

    EMBERQ_MEMBER int push(const T &value, detail::timeout timeout = EMBERQ_FOREVER,
                           detail::site site = EMBERQ_HERE) const
    {
        return emberq_fifo_push_among(site.active(detail::call::fifo_push), fifo_, sizeof(T),
                                      __builtin_addressof(value), timeout.nanoseconds());
    }

    /* Lanes that wait together return together: once one has a result, the others get -EAGAIN. */
    EMBERQ_MEMBER int pop(T &value, detail::timeout timeout = EMBERQ_FOREVER,
                          detail::site site = EMBERQ_HERE) const
    {
        return emberq_fifo_pop_among(site.active(detail::call::fifo_pop), fifo_, sizeof(T),
                                     __builtin_addressof(value), timeout.nanoseconds());
    }

    /*
     * A work list: calls `body` with each item, and it may push more. Returns -EPIPE once no work
     * is left, or -ENOSPC. If `body` returns an int that is not 0, the lane's loop ends with that.
     */
    template <class Body>
    EMBERQ_MEMBER int for_each(Body &&body, detail::site site = EMBERQ_HERE) const
    {
        detail::storage<T> item;
        int result;

        EMBERQ_FIFO_EACH_LOOP(each, site.active(detail::call::fifo_loop), sizeof(T), fifo_,
                              item.address(), &result)
        {
            detail::running_body running = {&each};

            result = detail::run_body(body, item.value);
            running.each = nullptr;
            if (result != 0)
                break;
        }
        return result;
    }

    /* Empties it, while nobody else uses it. */
    EMBERQ_MEMBER void reset() const
    {
        emberq_fifo_reset(fifo_);
    }

    EMBERQ_MEMBER emberq_fifo handle() const
    {
        return fifo_;
    }

  private:
    emberq_fifo fifo_ = {};
};

} // namespace embq

#endif
