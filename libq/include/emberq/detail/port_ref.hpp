/* A port as its kernels see it: an emberq_gpu with a type. The results are those of gpu.h. */
#ifndef EMBERQ_DETAIL_PORT_REF_HPP
#define EMBERQ_DETAIL_PORT_REF_HPP

#include <emberq/detail/call.hpp>
#include <emberq/detail/timeout.hpp>
#include <emberq/gpu.h>

namespace embq
{
namespace detail
{

template <class T> EMBERQ_MEMBER emberq_bytes bytes_of(const T &value)
{
    return emberq_bytes_at(__builtin_addressof(value), sizeof(T), alignof(T));
}

} // namespace detail

template <class T> class push_ref
{
    EMBERQ_REQUIRE_COPYABLE("push_ref", T);

  public:
    using value_type = T;

    push_ref() = default;

    EMBERQ_MEMBER explicit push_ref(emberq_gpu port) : port_(port)
    {
    }

    EMBERQ_MEMBER int push(const T &value, detail::timeout timeout = EMBERQ_FOREVER,
                           detail::site site = EMBERQ_HERE) const
    {
        return emberq_push_value_among(site.active(detail::call::port_push), port_,
                                       __builtin_addressof(value), sizeof(T), alignof(T),
                                       timeout.nanoseconds());
    }

    EMBERQ_MEMBER emberq_gpu handle() const
    {
        return port_;
    }

  private:
    emberq_gpu port_ = {};
};

template <class T> class pop_ref
{
    EMBERQ_REQUIRE_COPYABLE("pop_ref", T);

  public:
    using value_type = T;

    pop_ref() = default;

    EMBERQ_MEMBER explicit pop_ref(emberq_gpu port) : port_(port)
    {
    }

    /* Lanes that wait together return together: once one has a result, the others get -EAGAIN. */
    EMBERQ_MEMBER int pop(T &value, detail::timeout timeout = EMBERQ_FOREVER,
                          detail::site site = EMBERQ_HERE) const
    {
        return emberq_pop_value_among(site.active(detail::call::port_pop), port_,
                                      __builtin_addressof(value), sizeof(T), alignof(T),
                                      timeout.nanoseconds());
    }

    /*
     * Calls `body` with each message and then acknowledges it. Returns -EPIPE at the stream's end,
     * or the port's error. If `body` returns an int that is not 0, its message goes back and the
     * lane's loop ends with that.
     */
    template <class Body>
    EMBERQ_MEMBER int for_each(Body &&body, detail::site site = EMBERQ_HERE) const
    {
        return loop<ending::ack>(body, site);
    }

    /*
     * The same loop on a call queue: what `body` returns is the request's reply. If that cannot be
     * sent, the request goes back and the lane's loop ends with the error.
     */
    template <class Body>
    EMBERQ_MEMBER int serve(Body &&body, detail::site site = EMBERQ_HERE) const
    {
        return loop<ending::reply>(body, site);
    }

    EMBERQ_MEMBER emberq_gpu handle() const
    {
        return port_;
    }

  private:
    /* How a turn of the loop lets its message go. */
    enum class ending {
        ack,
        reply
    };

    template <ending with, class Body> EMBERQ_MEMBER int loop(Body &body, detail::site site) const
    {
        emberq_lanes lanes = emberq_raw_alike(site.active(detail::call::port_loop), sizeof(T));
        emberq_gpu_message message;
        int result;

        EMBERQ_EACH_LOOP(each, lanes, sizeof(T), port_, &message, &result)
        {
            detail::storage<T> copy;

            emberq_value_copy(copy.address(), __builtin_assume_aligned(message.data, 16), sizeof(T),
                              alignof(T));
            if constexpr (with == ending::reply)
                result = answer(message, detail::reply_of(body, copy.value), site);
            else
                result = detail::run_body(body, copy.value);
            if (result != 0) {
                emberq_gpu_nack(port_, &message);
                break;
            }
            if constexpr (with == ending::ack)
                emberq_gpu_ack(port_, &message);
        }
        return result;
    }

    template <class Reply>
    EMBERQ_MEMBER int answer(const emberq_gpu_message &request, const Reply &reply,
                             detail::site site) const
    {
        EMBERQ_REQUIRE_REPLY(Reply);
        return emberq_reply_among(site.active(detail::call::port_reply), port_, &request,
                                  detail::bytes_of(reply), EMBERQ_FOREVER);
    }

    emberq_gpu port_ = {};
};

template <class Request, class Reply> class call_ref
{
    EMBERQ_REQUIRE_COPYABLE("call_ref", Request);
    EMBERQ_REQUIRE_REPLY(Reply);

  public:
    using request_type = Request;
    using reply_type = Reply;

    call_ref() = default;

    EMBERQ_MEMBER explicit call_ref(emberq_gpu port) : port_(port)
    {
    }

    /*
     * Lanes that call together return together. A reply of another size is -EMSGSIZE. A shorter one
     * has been written by then, so `reply` is zeroed.
     */
    EMBERQ_MEMBER int call(const Request &request, Reply &reply,
                           detail::timeout timeout = EMBERQ_FOREVER,
                           detail::site site = EMBERQ_HERE) const
    {
        emberq_u32 size;
        int result = emberq_call_among(site.active(detail::call::port_call), port_,
                                       detail::bytes_of(request), detail::bytes_of(reply), &size,
                                       timeout.nanoseconds());

        if (result != 0 || size == sizeof(Reply))
            return result;
        clear(__builtin_addressof(reply));
        return -EMSGSIZE;
    }

    EMBERQ_MEMBER emberq_gpu handle() const
    {
        return port_;
    }

  private:
    /* A short reply stays in registers, and a long one's loop stays small. */
    EMBERQ_MEMBER static void clear(void *reply)
    {
        if constexpr (sizeof(Reply) <= EMBERQ_CELL_BYTES) {
            const emberq_chunk zeros[EMBERQ_CELL_CHUNKS] = {};

            emberq_value_copy(reply, zeros, sizeof(Reply), alignof(Reply));
        } else {
            EMBERQ_NO_UNROLL
            for (emberq_u32 i = 0; i < sizeof(Reply); i++)
                static_cast<unsigned char *>(reply)[i] = 0;
        }
    }

    emberq_gpu port_ = {};
};

} // namespace embq

#endif
