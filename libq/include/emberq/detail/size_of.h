/* The size of a value, for the calls that take it from the type. */
#ifndef EMBERQ_DETAIL_SIZE_OF_H
#define EMBERQ_DETAIL_SIZE_OF_H

#include <emberq/detail/base.h>

/*
 * EMBERQ_SIZE_OF(value) is the size of `*value`. A pointer to void does not compile. Nor does an
 * array, which would stand for its first element alone.
 */
#define EMBERQ_NO_ARRAY_TEXT "pass &array to send or receive a whole array as a value"
#ifndef __cplusplus
#define EMBERQ_NO_ARRAY(value)                                                                     \
    struct {                                                                                       \
        _Static_assert(__builtin_types_compatible_p(__typeof__(value), __typeof__(&*(value))),     \
                       EMBERQ_NO_ARRAY_TEXT);                                                      \
        char unused;                                                                               \
    }
#define EMBERQ_SIZE_OF(value)                                                                      \
    ((void)sizeof(EMBERQ_NO_ARRAY(value)), sizeof(__typeof__(*(value))[1]))
#elif __cplusplus >= 201103L
extern "C++" {
template <typename Pointer> struct emberq_no_array {
};
template <typename Element, emberq_u64 count> struct emberq_no_array<Element (&)[count]> {
    static_assert(count == 0, EMBERQ_NO_ARRAY_TEXT);
};
}
#define EMBERQ_SIZE_OF(value) ((void)sizeof(emberq_no_array<decltype((value))>), sizeof *(value))
#endif

#endif
