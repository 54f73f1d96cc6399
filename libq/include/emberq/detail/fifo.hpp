/* A FIFO that owns its memory. */
#ifndef EMBERQ_DETAIL_FIFO_HPP
#define EMBERQ_DETAIL_FIFO_HPP

#include <chrono>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>

#include <emberq/detail/error.hpp>
#include <emberq/detail/fifo_ref.hpp>
#include <emberq/detail/runtime.h>

namespace embq
{
namespace detail
{

/* Where a FIFO's memory is, and why CPU threads or kernels cannot use it, if they cannot. */
struct fifo_memory {
    std::unique_ptr<void, void (*)(void *)> bytes;
    const char *not_for_cpus;
    const char *not_for_kernels;
};

/* Each file has its own, which a constructor gets as a default argument, as a port's does. */
static inline fifo_memory allocate_fifo(std::size_t size)
{
#ifdef EMBERQ_GPU_COMPILER
    emberq_device_info device;
    void *memory = nullptr;

    if (const char *failure = emberq_device_allocate(&memory, size)) {
        const char *missing = emberq_device_describe(&device);

        fail(missing ? -ENODEV : -ENOMEM, missing ? missing : failure);
    }
    return {
        {memory, emberq_device_free},
        "the FIFO is in a GPU's memory; for CPU threads, make it in a file that a host compiler "
        "builds, or use embq::fifo_ref",
        nullptr};
#else
    void *memory = std::calloc(1, size);

    if (!memory)
        fail(-ENOMEM, "no memory for a FIFO of " + std::to_string(size) + " bytes");
    return {{memory, std::free}, nullptr, emberq_heap_refusal()};
#endif
}

} // namespace detail

/* It is on the current device, or with a host compiler on the heap. */
template <class T> class fifo
{
    EMBERQ_REQUIRE_COPYABLE("fifo", T);

  public:
    using value_type = T;

    explicit fifo(std::size_t capacity,
                  detail::fifo_memory (*allocate)(std::size_t) = detail::allocate_fifo)
        : memory_(allocate(bytes_for(capacity))), capacity_(capacity)
    {
    }

    std::size_t capacity() const noexcept
    {
        return capacity_;
    }

    fifo_ref<T> gpu() const
    {
        return unless(memory_.not_for_kernels);
    }

    /* The rest are for a FIFO on the heap, and for any number of CPU threads at once. */

    void push(const T &value)
    {
        went(unless(memory_.not_for_cpus).push(value));
    }

    /* Whether it found room in time. */
    template <class Rep, class Period>
    [[nodiscard]] bool push(const T &value, std::chrono::duration<Rep, Period> timeout)
    {
        return went(unless(memory_.not_for_cpus).push(value, detail::nanoseconds_of(timeout)));
    }

    /* A FIFO has no end, so only a timeout leaves the result empty. */
    std::optional<T> pop()
    {
        return pop_within(EMBERQ_FOREVER);
    }

    template <class Rep, class Period>
    std::optional<T> pop(std::chrono::duration<Rep, Period> timeout)
    {
        return pop_within(detail::nanoseconds_of(timeout));
    }

    /* A work list, as fifo_ref's, whose body returns nothing. It returns once no work is left. */
    template <class Body> void for_each(Body &&body)
    {
        went(unless(memory_.not_for_cpus).for_each([&](T &item) -> void { return body(item); }));
    }

    void reset()
    {
        unless(memory_.not_for_cpus).reset();
    }

  private:
    static std::size_t bytes_for(std::size_t capacity)
    {
        std::size_t bytes = fifo_ref<T>::bytes(capacity);

        if (!bytes)
            detail::fail(-EINVAL, "a FIFO's capacity is from 1 to " +
                                      std::to_string(EMBERQ_FIFO_MAX_CAPACITY) + ", not " +
                                      std::to_string(capacity));
        return bytes;
    }

    static bool went(int result)
    {
        if (result == -ENOSPC)
            detail::fail(result, "the work list has overflowed; give the FIFO a larger capacity");
        if (result == -EINVAL)
            detail::fail(result, "the FIFO has been moved from");
        return result == 0;
    }

    fifo_ref<T> unless(const char *refusal) const
    {
        if (refusal)
            detail::fail(-ENODEV, refusal);
        return fifo_ref<T>(memory_.bytes.get(), capacity_);
    }

    std::optional<T> pop_within(emberq_i64 timeout_ns)
    {
        detail::storage<T> item;

        if (!went(unless(memory_.not_for_cpus).pop(item.value, timeout_ns)))
            return std::nullopt;
        return std::optional<T>(std::in_place, std::move(item.value));
    }

    detail::fifo_memory memory_;
    std::size_t capacity_;
};

} // namespace embq

#endif
