/* From the words of a logging macro to a site and a list of arguments, in C and in C++. */
#ifndef EMBERQ_DETAIL_LOG_CALL_H
#define EMBERQ_DETAIL_LOG_CALL_H

#include <emberq/detail/log_write.h>

/* Sites */

#ifdef __cplusplus
#define EMBERQ_LOG_CONSTANT EMBERQ_DEVICE_FN constexpr
#else
#define EMBERQ_LOG_CONSTANT EMBERQ_DEVICE_FN
#endif

EMBERQ_LOG_CONSTANT emberq_u64 emberq_log_stir(emberq_u64 value)
{
    return (value ^ value >> 31) * 0xd1342543de82ef95UL + 1;
}

/* By halves, since C++11 has no loop in a constant and allows only so deep a recursion. */
/* NOLINTNEXTLINE(misc-no-recursion) */
EMBERQ_LOG_CONSTANT emberq_u64 emberq_log_hash(const char *text, emberq_u64 size)
{
    return emberq_log_stir(size == 1 ? (unsigned char)*text
                                     : emberq_log_stir(emberq_log_hash(text, size / 2)) +
                                           emberq_log_hash(text + size / 2, size - size / 2));
}

/* From what it says and not from where it lies, since another module may be loaded there later. */
#define EMBERQ_LOG_KEY(text)                                                                       \
    (emberq_log_stir(emberq_log_stir(emberq_log_hash(text, sizeof(text)) + __LINE__)) << 1 |       \
     1UL << 63)

EMBERQ_INLINE struct emberq_log_site emberq_log_site_of(emberq_u64 key, const char *text,
                                                        emberq_u32 size, emberq_u32 file_size,
                                                        emberq_u32 line)
{
    emberq_u32 cut = file_size > EMBERQ_LOG_FILE_BYTES ? file_size - EMBERQ_LOG_FILE_BYTES : 0;
    struct emberq_log_site site = {key, text + cut, text + file_size, size - cut, line};

    site.size = site.size < EMBERQ_LOG_SITE_BYTES ? site.size : EMBERQ_LOG_SITE_BYTES;
    return site;
}

#define EMBERQ_LOG_SITE(key, text)                                                                 \
    emberq_log_site_of(key, text, sizeof(text), sizeof(__FILE__), __LINE__)

#define EMBERQ_LOG_FIRST(first, ...) first
#define EMBERQ_LOG_FORMAT(...) "" EMBERQ_LOG_FIRST(__VA_ARGS__, 0)
#define EMBERQ_LOG_TEXT_OF(condition, ...)                                                         \
    __FILE__ "\0" EMBERQ_LOG_FORMAT(__VA_ARGS__) "\0" condition

#define EMBERQ_LOG_TOO_LONG "the format of a log's line can have up to 400 bytes"
#define EMBERQ_LOG_TOO_MANY "a log's line can have up to 16 arguments"

/*
 * Is 0 and evaluates nothing, but has the compiler compare the format with its arguments. The dot
 * excuses an empty format. It is no literal, and comes before any __LINE__, or gcc would place its
 * warning in this header, and keep silent once that is installed.
 */
#define EMBERQ_LOG_QUOTE(token) #token
#define EMBERQ_LOG_PROOFREAD(...) (0 ? printf(EMBERQ_LOG_QUOTE(.) __VA_ARGS__) : 0)

/* Arguments */

EMBERQ_INLINE struct emberq_log_argument emberq_log_argument_of(emberq_u64 bits,
                                                                enum emberq_log_kind kind)
{
    struct emberq_log_argument argument = {bits, kind};

    return argument;
}

EMBERQ_INLINE struct emberq_log_argument emberq_log_integer(emberq_u64 value)
{
    return emberq_log_argument_of(value, EMBERQ_LOG_INTEGER);
}

EMBERQ_INLINE struct emberq_log_argument emberq_log_signed(emberq_i64 value)
{
    return emberq_log_integer((emberq_u64)value);
}

EMBERQ_INLINE struct emberq_log_argument emberq_log_pointer(const volatile void *value)
{
    return emberq_log_integer((emberq_u64)value);
}

EMBERQ_INLINE struct emberq_log_argument emberq_log_text(const void *value)
{
    return emberq_log_argument_of((emberq_u64)value, EMBERQ_LOG_TEXT);
}

EMBERQ_INLINE struct emberq_log_argument emberq_log_real(double value)
{
    union {
        double real;
        emberq_u64 bits;
    } both = {value};

    return emberq_log_argument_of(both.bits, EMBERQ_LOG_REAL);
}

/* The call */

#ifdef EMBERQ_GPU_PASS
#define emberq_log_send(log, site, arguments, lengths, count)                                      \
    emberq_log_write(log, site, arguments, lengths, count, 0)
#else
#define emberq_log_send(log, site, arguments, lengths, count)                                      \
    ((void)(lengths), emberq_host_log(log, site, arguments, count))
#endif

/* A call's value, in a form that draws no warning when it goes unused. */
EMBERQ_INLINE int emberq_log_verdict(int value)
{
    return value;
}

#ifdef __cplusplus
/* Smaller types come here by the promotions that printf's arguments have. */
#define EMBERQ_LOG_TAKES(type, as)                                                                 \
    EMBERQ_INLINE emberq_log_argument emberq_log_take(type value)                                  \
    {                                                                                              \
        return emberq_log_##as(value);                                                             \
    }

EMBERQ_LOG_TAKES(int, signed)
EMBERQ_LOG_TAKES(long, signed)
EMBERQ_LOG_TAKES(long long, signed)
EMBERQ_LOG_TAKES(unsigned, integer)
EMBERQ_LOG_TAKES(unsigned long, integer)
EMBERQ_LOG_TAKES(unsigned long long, integer)
EMBERQ_LOG_TAKES(double, real)
EMBERQ_LOG_TAKES(const char *, text)
EMBERQ_LOG_TAKES(const signed char *, text)
EMBERQ_LOG_TAKES(const unsigned char *, text)
EMBERQ_LOG_TAKES(const volatile void *, pointer)
EMBERQ_LOG_TAKES(decltype(nullptr), pointer)

/* A template, since a device's compiler warns wherever it meets a long double. */
template <class Real> struct emberq_log_if_long {
};
template <> struct emberq_log_if_long<long double> {
    typedef emberq_log_argument argument;
};

template <class Real>
EMBERQ_INLINE typename emberq_log_if_long<Real>::argument emberq_log_take(Real value)
{
    return emberq_log_real((double)value);
}

template <emberq_u64 Key> struct emberq_log_constant {
    static constexpr emberq_u64 key = Key;
};

template <emberq_u64 Size, class... Values>
EMBERQ_INLINE void emberq_log_call(const emberq_gpu &log, const emberq_log_site &site,
                                   const char (&)[Size], Values... values)
{
    static_assert(Size <= EMBERQ_LOG_FORMAT_BYTES + 1, EMBERQ_LOG_TOO_LONG);
    static_assert(sizeof...(Values) <= EMBERQ_LOG_MOST_ARGUMENTS, EMBERQ_LOG_TOO_MANY);

    const emberq_log_argument arguments[] = {emberq_log_take(values)..., {0, EMBERQ_LOG_ABSENT}};
    int lengths[sizeof...(Values) + 1];

    if (log.direction == EMBERQ_DIRECTION_LOG)
        emberq_log_send(&log, &site, arguments, lengths, sizeof...(Values));
}

#define EMBERQ_LOG_CALL(log, text, ...)                                                            \
    emberq_log_call(log, EMBERQ_LOG_SITE(emberq_log_constant<EMBERQ_LOG_KEY(text)>::key, text),    \
                    __VA_ARGS__)
#else
struct emberq_log_nothing;

static inline struct emberq_log_argument emberq_log_long_real(long double value)
{
    return emberq_log_real((double)value);
}

static inline struct emberq_log_argument emberq_log_absent(struct emberq_log_nothing *nothing)
{
    return emberq_log_argument_of((emberq_u64)nothing, EMBERQ_LOG_ABSENT);
}

/* The conditional makes every integer a long one, and leaves other types as they are. */
/* clang-format off */
#define EMBERQ_LOG_TAKE(value)                                                                     \
    _Generic(1 ? (value) : 0L,                                                                     \
        long: emberq_log_signed, long long: emberq_log_signed,                                     \
        unsigned long: emberq_log_integer, unsigned long long: emberq_log_integer,                 \
        float: emberq_log_real, double: emberq_log_real, long double: emberq_log_long_real,        \
        char *: emberq_log_text, const char *: emberq_log_text,                                    \
        signed char *: emberq_log_text, const signed char *: emberq_log_text,                      \
        unsigned char *: emberq_log_text, const unsigned char *: emberq_log_text,                  \
        struct emberq_log_nothing *: emberq_log_absent,                                            \
        default: emberq_log_pointer)(value)
/* clang-format on */

#define EMBERQ_LOG_NO ((struct emberq_log_nothing *)0)
#define EMBERQ_LOG_FOUR_NOES EMBERQ_LOG_NO, EMBERQ_LOG_NO, EMBERQ_LOG_NO, EMBERQ_LOG_NO
#define EMBERQ_LOG_FOUR(a, b, c, d)                                                                \
    EMBERQ_LOG_TAKE(a), EMBERQ_LOG_TAKE(b), EMBERQ_LOG_TAKE(c), EMBERQ_LOG_TAKE(d)

/* Without a GPU compiler this is only ever the host's, so a site can remember its key. */
#define EMBERQ_LOG_CALL_WITH(log, text, format, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p,    \
                             extra, ...)                                                           \
    __extension__({                                                                                \
        _Static_assert(sizeof(format) <= EMBERQ_LOG_FORMAT_BYTES + 1, EMBERQ_LOG_TOO_LONG);        \
        _Static_assert(_Generic(extra, struct emberq_log_nothing * : 1, default : 0),              \
                       EMBERQ_LOG_TOO_MANY);                                                       \
        static emberq_u64 emberq_log_key_;                                                         \
        const struct emberq_log_argument emberq_log_list_[] = {                                    \
            EMBERQ_LOG_FOUR(a, b, c, d), EMBERQ_LOG_FOUR(e, f, g, h), EMBERQ_LOG_FOUR(i, j, k, l), \
            EMBERQ_LOG_FOUR(m, n, o, p)};                                                          \
                                                                                                   \
        if (!__atomic_load_n(&emberq_log_key_, __ATOMIC_RELAXED))                                  \
            __atomic_store_n(&emberq_log_key_, EMBERQ_LOG_KEY(text), __ATOMIC_RELAXED);            \
        emberq_log_call(                                                                           \
            log, EMBERQ_LOG_SITE(__atomic_load_n(&emberq_log_key_, __ATOMIC_RELAXED), text),       \
            emberq_log_list_);                                                                     \
    })

#define EMBERQ_LOG_CALL_PADDED(...) EMBERQ_LOG_CALL_WITH(__VA_ARGS__)
#define EMBERQ_LOG_CALL(...)                                                                       \
    EMBERQ_LOG_CALL_PADDED(__VA_ARGS__, EMBERQ_LOG_FOUR_NOES, EMBERQ_LOG_FOUR_NOES,                \
                           EMBERQ_LOG_FOUR_NOES, EMBERQ_LOG_FOUR_NOES, EMBERQ_LOG_FOUR_NOES)

static inline void emberq_log_call(emberq_gpu log, struct emberq_log_site site,
                                   const struct emberq_log_argument *arguments)
{
    emberq_u32 count = 0;

    while (count < EMBERQ_LOG_MOST_ARGUMENTS && arguments[count].kind != EMBERQ_LOG_ABSENT)
        count++;
    if (log.direction == EMBERQ_DIRECTION_LOG)
        emberq_host_log(&log, &site, arguments, count);
}
#endif

#endif
