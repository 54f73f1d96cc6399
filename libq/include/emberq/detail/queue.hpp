/* A host's handle on a queue whose messages are each one T. */
#ifndef EMBERQ_DETAIL_QUEUE_HPP
#define EMBERQ_DETAIL_QUEUE_HPP

#include <chrono>
#include <iterator>
#include <optional>

#include <emberq/detail/held.hpp>
#include <emberq/detail/kind.hpp>
#include <emberq/detail/timeout.hpp>

namespace embq
{

/* Like the C handle, it is for one thread at a time, together with what it holds. */
template <class T> class queue
{
    EMBERQ_REQUIRE_COPYABLE("queue", T);

  public:
    using value_type = T;

    class iterator;

    /* Creates the queue if it is missing. */
    explicit queue(const std::string &name, emberq_options options = EMBERQ_OPTIONS_INIT)
    {
        emberq *opened = nullptr;

        options.record_size = sizeof(T);
        detail::check(emberq_open(&opened, name.c_str(), &options));
        queue_.reset(opened, emberq_close);
    }

    queue(const std::string &name, calls_t, emberq_options options = EMBERQ_OPTIONS_INIT)
        : queue(name, for_calls(options))
    {
    }

    queue(queue &&) noexcept = default;
    queue &operator=(queue &&) noexcept = default;

    void push(const T &value)
    {
        detail::check(emberq_push_value(handle(), std::addressof(value), EMBERQ_FOREVER));
    }

    /* Whether it found room in time. */
    template <class Rep, class Period>
    [[nodiscard]] bool push(const T &value, std::chrono::duration<Rep, Period> timeout)
    {
        emberq_i64 limit = detail::nanoseconds_of(timeout);
        int result = emberq_push_value(handle(), std::addressof(value), limit);

        if (detail::ran_out(result, limit))
            return false;
        detail::check(result);
        return true;
    }

    /*
     * Pops and acquires come back empty at the stream's end, when the timeout passes, and when all
     * that is left of a sealed queue is what this handle holds. ended() tells the first.
     */
    std::optional<T> pop()
    {
        return pop_within(EMBERQ_FOREVER);
    }

    template <class Rep, class Period>
    std::optional<T> pop(std::chrono::duration<Rep, Period> timeout)
    {
        return pop_within(detail::nanoseconds_of(timeout));
    }

    [[nodiscard]] held<T> acquire()
    {
        return acquire_within(EMBERQ_FOREVER);
    }

    template <class Rep, class Period>
    [[nodiscard]] held<T> acquire(std::chrono::duration<Rep, Period> timeout)
    {
        return acquire_within(detail::nanoseconds_of(timeout));
    }

    /* On a call queue: sends a request, and waits for its own reply. */
    template <class Reply> Reply call(const T &request)
    {
        EMBERQ_REQUIRE_REPLY(Reply);
        detail::storage<Reply> copy;

        call_into(copy, request, EMBERQ_FOREVER);
        return std::move(copy.value);
    }

    /* It comes back empty when the timeout passes. The request may still be handled. */
    template <class Reply, class Rep, class Period>
    [[nodiscard]] std::optional<Reply> call(const T &request,
                                            std::chrono::duration<Rep, Period> timeout)
    {
        EMBERQ_REQUIRE_REPLY(Reply);
        detail::storage<Reply> copy;

        if (!call_into(copy, request, detail::nanoseconds_of(timeout)))
            return std::nullopt;
        return std::optional<Reply>(std::in_place, std::move(copy.value));
    }

    /* Says that one producer is done. */
    void seal()
    {
        detail::check(emberq_seal(handle()));
    }

    /* Whether it is sealed and drained. */
    bool ended() const
    {
        emberq_info info = {};

        info.size = sizeof info;
        detail::check(emberq_get_info(handle(), &info));
        return info.ended != 0;
    }

    /* The stream, a pop at a time. Nothing is read ahead, so leaving a loop loses no message. */
    iterator begin()
    {
        return ++iterator(this);
    }

    iterator end()
    {
        return iterator();
    }

    emberq *handle() const noexcept
    {
        return queue_.get();
    }

  private:
    static emberq_options for_calls(emberq_options options)
    {
        options.flags |= EMBERQ_KIND_CALLS;
        return options;
    }

    static bool found(int result, emberq_i64 timeout_ns)
    {
        if (result == -EPIPE || detail::ran_out(result, timeout_ns))
            return false;
        detail::check(result);
        return true;
    }

    bool pop_into(detail::storage<T> &copy, emberq_i64 timeout_ns)
    {
        return found(emberq_short_pop_value(handle(), copy.address(), sizeof(T), timeout_ns),
                     timeout_ns);
    }

    std::optional<T> pop_within(emberq_i64 timeout_ns)
    {
        detail::storage<T> copy;

        if (!pop_into(copy, timeout_ns))
            return std::nullopt;
        return std::optional<T>(std::in_place, std::move(copy.value));
    }

    held<T> acquire_within(emberq_i64 timeout_ns)
    {
        emberq_message message;

        if (!found(emberq_acquire(handle(), &message, timeout_ns), timeout_ns))
            return held<T>();
        if (message.size != sizeof(T)) {
            detail::check(emberq_settle(handle(), &message, 1, EMBERQ_UNREAD));
            detail::fail(-EMSGSIZE, "the next message has " + std::to_string(message.size) +
                                        " bytes and the type " + std::to_string(sizeof(T)) +
                                        "; it stays queued");
        }
        return held<T>(queue_, message);
    }

    template <class Reply>
    bool call_into(detail::storage<Reply> &copy, const T &request, emberq_i64 timeout_ns)
    {
        std::size_t size;
        int result = emberq_call(handle(), std::addressof(request), sizeof(T), copy.address(),
                                 sizeof(Reply), &size, timeout_ns);

        if (detail::ran_out(result, timeout_ns))
            return false;
        if (size != sizeof(Reply) && (result == 0 || size))
            detail::fail(-EMSGSIZE, "the reply has " + std::to_string(size) +
                                        " bytes and the type " + std::to_string(sizeof(Reply)) +
                                        "; caller and server must agree on it");
        detail::check(result);
        return true;
    }

    std::shared_ptr<emberq> queue_;
};

template <class T> class queue<T>::iterator
{
  public:
    using iterator_category = std::input_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using pointer = const T *;
    using reference = const T &;

    iterator() = default;

    const T &operator*() const noexcept
    {
        return copy_.value;
    }

    const T *operator->() const noexcept
    {
        return std::addressof(copy_.value);
    }

    iterator &operator++()
    {
        if (!source_->pop_into(copy_, EMBERQ_FOREVER))
            source_ = nullptr;
        return *this;
    }

    iterator operator++(int)
    {
        iterator before = *this;

        ++*this;
        return before;
    }

    friend bool operator==(const iterator &a, const iterator &b) noexcept
    {
        return a.source_ == b.source_;
    }

    friend bool operator!=(const iterator &a, const iterator &b) noexcept
    {
        return !(a == b);
    }

  private:
    friend class queue;

    explicit iterator(queue *source) noexcept : source_(source)
    {
    }

    queue *source_ = nullptr;
    detail::storage<T> copy_;
};

} // namespace embq

#endif
