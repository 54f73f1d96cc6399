/* A message that a queue<T> has acquired. */
#ifndef EMBERQ_DETAIL_HELD_HPP
#define EMBERQ_DETAIL_HELD_HPP

#include <cstring>
#include <memory>
#include <utility>

#include <emberq/detail/error.hpp>
#include <emberq/detail/value.hpp>

namespace embq
{

template <class T> class queue;

/*
 * It goes back to the queue unless it is acknowledged. It shares the queue's handle, so either may
 * be moved or destroyed first. Its value is a copy, which has T's alignment and outlasts the hold.
 */
template <class T> class held
{
  public:
    held() = default;

    held(held &&other) noexcept
    {
        *this = std::move(other);
    }

    held &operator=(held &&other) noexcept
    {
        if (this != &other) {
            give_back();
            queue_ = std::move(other.queue_);
            message_ = other.message_;
            copy_ = other.copy_;
        }
        return *this;
    }

    ~held()
    {
        give_back();
    }

    /* Whether it has a message that is still to be settled. */
    explicit operator bool() const noexcept
    {
        return queue_ != nullptr;
    }

    const T &operator*() const noexcept
    {
        return copy_.value;
    }

    const T *operator->() const noexcept
    {
        return std::addressof(copy_.value);
    }

    /* 1 the first time. */
    std::uint32_t deliveries() const noexcept
    {
        return message_.deliveries;
    }

    void ack()
    {
        settle(EMBERQ_ACK);
    }

    void nack()
    {
        settle(EMBERQ_NACK);
    }

    /* Answers a call queue's request, and acknowledges it. If that throws, it is still held. */
    template <class Reply> void reply(const Reply &value)
    {
        EMBERQ_REQUIRE_REPLY(Reply);
        detail::check(emberq_reply(holder(), &message_, std::addressof(value), sizeof(Reply)));
        queue_.reset();
    }

    /* As emberq_keep(): before long work, so that it does not hold up the queue's producers. */
    void keep()
    {
        detail::check(emberq_keep(holder(), &message_, 1));
    }

  private:
    friend class queue<T>;

    held(std::shared_ptr<emberq> handle, const emberq_message &message) noexcept
        : queue_(std::move(handle)), message_(message)
    {
        std::memcpy(copy_.address(), message.data, sizeof(T));
    }

    emberq *holder() const
    {
        if (!queue_)
            detail::fail(-EINVAL, "no message is held: it is settled, or was never acquired");
        return queue_.get();
    }

    void settle(int verdict)
    {
        detail::check(emberq_settle(holder(), &message_, 1, verdict));
        queue_.reset();
    }

    /* If this fails, the queue is gone or the handle is another process's. */
    void give_back() noexcept
    {
        if (queue_)
            emberq_nack(queue_.get(), &message_);
    }

    std::shared_ptr<emberq> queue_;
    emberq_message message_ = {};
    detail::storage<T> copy_;
};

} // namespace embq

#endif
