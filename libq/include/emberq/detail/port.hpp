/* The host's half of a typed port. */
#ifndef EMBERQ_DETAIL_PORT_HPP
#define EMBERQ_DETAIL_PORT_HPP

#include <memory>

#include <emberq/detail/error.hpp>
#include <emberq/detail/kind.hpp>
#include <emberq/detail/port_ref.hpp>

namespace embq
{
namespace detail
{

/*
 * A port is for the kernels of the file that opens it, and the linker keeps one copy of a
 * constructor. So that gets its caller's emberq_port_open() as a default argument.
 */
using port_opener = int(emberq_port **, const char *, int, const emberq_port_options *);

class port
{
  public:
    /* Ends the device's waits with -ECANCELED. Safe from any thread and from a signal handler. */
    void stop() noexcept
    {
        emberq_port_stop(handle());
    }

    /* Says that one producer is done. */
    void seal()
    {
        check(emberq_port_seal(handle()));
    }

    /* Says that the port's kernels have ended. */
    void finish() noexcept
    {
        emberq_port_finish(handle());
    }

    emberq_port *handle() const noexcept
    {
        return port_.get();
    }

  protected:
    port(port_opener *open, const std::string &name, int direction, std::size_t record_size,
         emberq_port_options options, uint32_t flags = 0)
    {
        emberq_options typed = EMBERQ_OPTIONS_INIT;
        emberq_port *opened = nullptr;

        if (options.queue)
            typed = *options.queue;
        typed.flags |= flags;
        typed.record_size = record_size;
        options.queue = &typed;
        check(open(&opened, name.c_str(), direction, &options));
        port_.reset(opened);
    }

  private:
    /* Closing waits for a GPU's kernels, so none may be left waiting for this port. */
    struct closer {
        void operator()(emberq_port *opened) const noexcept
        {
            emberq_port_stop(opened);
            emberq_port_close(opened);
        }
    };

    std::unique_ptr<emberq_port, closer> port_;
};

} // namespace detail

template <class T> class push_port : public detail::port
{
    EMBERQ_REQUIRE_COPYABLE("push_port", T);

  public:
    using value_type = T;

    explicit push_port(const std::string &name,
                       const emberq_port_options &options = EMBERQ_PORT_OPTIONS_INIT,
                       detail::port_opener *open = emberq_port_open)
        : port(open, name, EMBERQ_PUSH, sizeof(T), options)
    {
    }

    push_ref<T> gpu() const noexcept
    {
        return push_ref<T>(emberq_port_gpu(handle()));
    }
};

template <class T> class pop_port : public detail::port
{
    EMBERQ_REQUIRE_COPYABLE("pop_port", T);

  public:
    using value_type = T;

    explicit pop_port(const std::string &name,
                      const emberq_port_options &options = EMBERQ_PORT_OPTIONS_INIT,
                      detail::port_opener *open = emberq_port_open)
        : port(open, name, EMBERQ_POP, sizeof(T), options)
    {
    }

    pop_port(const std::string &name, calls_t,
             const emberq_port_options &options = EMBERQ_PORT_OPTIONS_INIT,
             detail::port_opener *open = emberq_port_open)
        : port(open, name, EMBERQ_POP, sizeof(T), options, EMBERQ_KIND_CALLS)
    {
    }

    pop_ref<T> gpu() const noexcept
    {
        return pop_ref<T>(emberq_port_gpu(handle()));
    }
};

template <class Request, class Reply> class call_port : public detail::port
{
    EMBERQ_REQUIRE_COPYABLE("call_port", Request);
    EMBERQ_REQUIRE_REPLY(Reply);

  public:
    using request_type = Request;
    using reply_type = Reply;

    explicit call_port(const std::string &name,
                       const emberq_port_options &options = EMBERQ_PORT_OPTIONS_INIT,
                       detail::port_opener *open = emberq_port_open)
        : port(open, name, EMBERQ_CALL, sizeof(Request), with_room(options))
    {
    }

    call_ref<Request, Reply> gpu() const noexcept
    {
        return call_ref<Request, Reply>(emberq_port_gpu(handle()));
    }

  private:
    static emberq_port_options with_room(emberq_port_options options)
    {
        if (options.max_reply < sizeof(Reply))
            options.max_reply = sizeof(Reply);
        return options;
    }
};

} // namespace embq

#endif
