/* The size of a value, for the calls that take it from the type. */
#ifndef EMBERQ_DETAIL_SIZE_OF_H
#define EMBERQ_DETAIL_SIZE_OF_H

#include <emberq/detail/base.h>

/*
 * EMBERQ_SIZE_OF(value) is the size of `*value`. These do not compile: a pointer to void, to a type
 * of no constant size or to one that is more than its bytes; and an array, which would stand for
 * its first element alone.
 */
#define EMBERQ_NO_ARRAY_TEXT "pass &array to send or receive a whole array as a value"
#ifndef __cplusplus
#define EMBERQ_SIZE_OF(value)                                                                      \
    __extension__({                                                                                \
        _Static_assert(__builtin_types_compatible_p(__typeof__(value), __typeof__(&*(value))),     \
                       EMBERQ_NO_ARRAY_TEXT);                                                      \
        _Static_assert(sizeof(__typeof__(*(value))[1]) + 1, "a value has a constant size");        \
        sizeof *(value);                                                                           \
    })
#elif __cplusplus >= 201103L
extern "C++" {
template <typename Pointer> struct emberq_no_array {
};
template <typename Element, emberq_u64 count> struct emberq_no_array<Element (&)[count]> {
    static_assert(count == 0, EMBERQ_NO_ARRAY_TEXT);
};

/* The second test is for the vectors of an old HIP, whose assignment only copies. */
template <typename Reference> struct emberq_only_bytes;
template <typename T> struct emberq_only_bytes<T &> {
    static_assert(__is_trivially_copyable(T) || __is_trivially_constructible(T, const T &),
                  "the bytes of a value are copied, so its type must be trivially copyable");
};
}
#define EMBERQ_SIZE_OF(value)                                                                      \
    ((void)sizeof(emberq_no_array<decltype((value))>),                                             \
     (void)sizeof(emberq_only_bytes<decltype(*(value))>), sizeof *(value))
#endif

#endif
