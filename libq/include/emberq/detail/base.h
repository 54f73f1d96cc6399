/* What every emberq header needs, on the host and on a device. It includes no system header. */
#ifndef EMBERQ_DETAIL_BASE_H
#define EMBERQ_DETAIL_BASE_H

#ifndef __LP64__
#error "emberq is 64-bit only: compile for a target such as x86-64 or aarch64, and without -m32"
#endif

/* The same types as uint32_t, uint64_t and int64_t on 64-bit Linux. */
typedef unsigned int emberq_u32;
typedef unsigned long emberq_u64;
typedef long emberq_i64;

#define EMBERQ_FOREVER (-1L) /* as a timeout; any negative value means the same */

#define EMBERQ_PUSH 1
#define EMBERQ_POP 2
#define EMBERQ_CALL 16 /* a port's direction, and no role */

#define EMBERQ_API __attribute__((visibility("default")))

#if defined(__SANITIZE_THREAD__)
#define EMBERQ_THREAD_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define EMBERQ_THREAD_SANITIZER 1
#endif
#endif

#ifdef __cplusplus
#define EMBERQ_STATIC_ASSERT(condition) static_assert(condition, #condition)
#else
#define EMBERQ_STATIC_ASSERT(condition) _Static_assert(condition, #condition)
#endif

#endif
