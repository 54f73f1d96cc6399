/*
 * Logs: printf for kernels, whose last lines outlast a hang, a trap or a kill. A log keeps its
 * newest lines, so writing never waits. `emberq log` prints them, and `emberq run` as they come.
 *
 * The macros work in C and C++, in kernels of every back end, in divergent code, and on plain host
 * threads. Under NVRTC and hipRTC this header is its device half alone.
 */
#ifndef EMBERQ_LOG_H
#define EMBERQ_LOG_H

#include <emberq/detail/log_call.h>
#include <emberq/gpu.h>

/*
 * EMBERQ_LOG(log, "step %d residual %g", step, residual);
 *
 * `log` is emberq_port_gpu(port). The format is printf's, and a literal. It takes up to 16
 * arguments, and a string's first 255 bytes. They are not evaluated if the port is off.
 *
 * EMBERQ_CHECK(log, index < count, "index %u", index)
 *
 * Is 1 if the condition holds. Otherwise it logs the condition and the message, and is 0. Only then
 * are the arguments evaluated, even if the port is off.
 *
 * With EMBERQ_NO_LOG defined, nothing is left of either but the condition.
 */
#ifdef EMBERQ_NO_LOG
#define EMBERQ_LOG(log, ...) ((void)sizeof(log), (void)EMBERQ_LOG_PROOFREAD(__VA_ARGS__))
#define EMBERQ_CHECK(log, condition, ...)                                                          \
    emberq_log_verdict((condition) ? 1 : ((void)sizeof(log), EMBERQ_LOG_PROOFREAD(__VA_ARGS__)))
#else
#define EMBERQ_LOG(log, ...)                                                                       \
    do {                                                                                           \
        const emberq_gpu emberq_log_port_ = (log);                                                 \
                                                                                                   \
        (void)EMBERQ_LOG_PROOFREAD(__VA_ARGS__);                                                   \
        if (emberq_log_port_.direction == EMBERQ_DIRECTION_LOG)                                    \
            EMBERQ_LOG_CALL(emberq_log_port_, EMBERQ_LOG_TEXT_OF("", __VA_ARGS__), __VA_ARGS__);   \
    } while (0)
#define EMBERQ_CHECK(log, condition, ...)                                                          \
    emberq_log_verdict(                                                                            \
        (condition)                                                                                \
            ? 1                                                                                    \
            : ((void)EMBERQ_LOG_PROOFREAD(__VA_ARGS__),                                            \
               EMBERQ_LOG_CALL(log, EMBERQ_LOG_TEXT_OF(#condition, __VA_ARGS__), "" __VA_ARGS__),  \
               0))
#endif

#ifndef EMBERQ_DEVICE_ONLY
/*
 * Opens a log for kernels and host threads, and creates it if it is missing. A NULL name means
 * $EMBERQ_LOG; where that is unset, the port is off and needs no daemon. `options` may be NULL.
 */
static inline int emberq_log_open(emberq_port **port, const char *name,
                                  const emberq_port_options *options)
{
    return emberq_log_open_with(port, name, options, emberq_runtime_table());
}
#endif

#endif
