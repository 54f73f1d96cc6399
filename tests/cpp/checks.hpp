/* What the C++ tests share. */
#pragma once

#include <emberq/emberq.hpp>

extern "C" {
#include "support/daemon.h"
#include "support/unit.h"
}

struct hit {
    int index;
    float value;
};

/* Trivially copyable, and as awkward as such a type can be. */
struct alignas(128) awkward {
    EMBERQ_MEMBER explicit awkward(int given) : number(given)
    {
    }

    void operator&() const = delete;

    const int number; /* NOLINT(misc-non-private-member-variables-in-classes) */
};

inline void make_fresh(const char *name, emberq_u64 ring_size = 0, uint32_t kind = 0)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    options.flags = EMBERQ_FRESH | kind;
    options.ring_size = ring_size;
    assert_int_equal(emberq_create(name, &options), 0);
}

#define assert_throws(statement, error, words)                                                     \
    do {                                                                                           \
        int code_ = 0;                                                                             \
                                                                                                   \
        try {                                                                                      \
            statement;                                                                             \
        } catch (const std::system_error &thrown_) {                                               \
            code_ = thrown_.code().value();                                                        \
            assert_string_equal(strstr(thrown_.what(), words) ? (words) : thrown_.what(), words);  \
        }                                                                                          \
        assert_int_equal(code_, error);                                                            \
    } while (0)
