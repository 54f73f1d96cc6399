/* The soak's caller and server in C++. guests.c describes what it reads and writes. */
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <emberq/emberq.hpp>

#include "soak/sizes.h"

namespace
{

template <std::size_t Size> using bytes = std::array<char, Size>;
using queue = embq::queue<bytes<VALUE_SIZE>>;

struct frame {
    std::int32_t code;
    std::uint32_t size;
    char data[REPLY_MAX];

    template <std::size_t Size> bytes<Size> as() const
    {
        bytes<Size> value;

        std::memcpy(value.data(), data, Size);
        return value;
    }
};

const frame &receive()
{
    static frame got;

    if (std::fread(&got, offsetof(frame, data), 1, stdin) != 1 || got.size > sizeof got.data ||
        std::fread(got.data, 1, got.size, stdin) != got.size)
        std::_Exit(EXIT_SUCCESS);
    return got;
}

void send(std::int32_t code, const char *data = "", std::uint32_t size = 0)
{
    std::fwrite(&code, sizeof code, 1, stdout);
    std::fwrite(&size, sizeof size, 1, stdout);
    std::fwrite(data, 1, size, stdout);
    std::fflush(stdout);
}

void call(queue &calls)
{
    static const bytes<REPLY_MAX> zeros = {};
    const frame &asked = receive();
    auto request = asked.as<VALUE_SIZE>();

    try {
        if (asked.code == SMALL_VALUE_SIZE)
            send(0, calls.call<bytes<SMALL_VALUE_SIZE>>(request).data(), SMALL_VALUE_SIZE);
        else
            send(0, calls.call<bytes<VALUE_SIZE>>(request).data(), VALUE_SIZE);
    } catch (const std::system_error &error) {
        const char *size = std::strpbrk(error.what(), "0123456789");

        if (error.code().value() == EMSGSIZE && size)
            send(-EMSGSIZE, zeros.data(), std::strtoul(size, nullptr, 10));
        else if (error.code().value() == ECONNABORTED)
            send(-ECONNABORTED);
        else
            throw;
    }
}

/* A request of another size stays queued for the other servers. */
embq::held<bytes<VALUE_SIZE>> acquire(queue &calls)
{
    for (;; std::this_thread::sleep_for(std::chrono::microseconds(100))) {
        try {
            return calls.acquire();
        } catch (const std::system_error &error) {
            if (error.code().value() != EMSGSIZE)
                throw;
        }
    }
}

void serve(queue &calls)
{
    auto request = acquire(calls);

    if (!request)
        throw std::system_error(EPIPE, std::generic_category());
    send(static_cast<std::int32_t>(request.deliveries()), request->data(), VALUE_SIZE);

    const frame &told = receive();

    if (told.code == EMBERQ_ACK)
        request.ack();
    else if (told.code == EMBERQ_NACK)
        request.nack();
    else if (told.size == SMALL_VALUE_SIZE)
        request.reply(told.as<SMALL_VALUE_SIZE>());
    else if (told.size == VALUE_SIZE)
        request.reply(told.as<VALUE_SIZE>());
    else if (told.size == LARGE_VALUE_SIZE)
        request.reply(told.as<LARGE_VALUE_SIZE>());
    else
        request.reply(told.as<REPLY_MAX>());
    send(0);
}

} // namespace

int main(int argc, char **argv)
try {
    if (argc != 3)
        return 2;

    queue calls(argv[2], embq::calls);

    for (;;)
        (std::strcmp(argv[1], "call") == 0 ? call : serve)(calls);
} catch (const std::system_error &error) {
    send(-error.code().value());
}
