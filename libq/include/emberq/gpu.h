/*
 * Pushing, popping and calling inside kernels. One source builds with hipcc, with nvcc, and with a
 * host compiler, for which libemberq runs the waves on the CPU. Under NVRTC and hipRTC this header
 * is its device half alone, and includes no system header.
 *
 * Any thread may make the device calls, also in divergent code, and the lanes of a wave may bring
 * different queues and timeouts. Results are per lane: 0, or a negative errno.
 *
 *   -EAGAIN      full or empty at timeout 0; or a pop that should simply be called again
 *   -ETIMEDOUT   the wait ran out
 *   -EPIPE       the stream has ended (pop)
 *   -EMSGSIZE    too large for the queue or the buffer
 *   -ECANCELED   emberq_port_stop()
 *   -EIDRM       the queue was deleted
 *   -EBADMSG     the queue's memory is damaged
 *   -EINVAL      the port is of another direction
 *   -EPROTO      the port is of another layout version
 */
#ifndef EMBERQ_GPU_H
#define EMBERQ_GPU_H

#include <emberq/detail/ask.h>
#include <emberq/detail/each.h>
#include <emberq/detail/pop.h>
#include <emberq/detail/push.h>
#include <emberq/detail/reply.h>
#include <emberq/wave.h>

/* Device: messages */

/* A thread's messages keep their order. One that fails has left nothing in the queue. */
EMBERQ_INLINE int emberq_gpu_push(emberq_gpu queue, const void *data, emberq_u32 size,
                                  emberq_i64 timeout_ns)
{
    return emberq_push_bytes_among(emberq_wave_active(), queue, data, size, timeout_ns);
}

/* Pushes a short prefix and a body as one message. */
EMBERQ_INLINE int emberq_gpu_push_gather(emberq_gpu queue, const void *prefix,
                                         emberq_u32 prefix_size, const void *body,
                                         emberq_u32 body_size, emberq_i64 timeout_ns)
{
    return emberq_push_gather_among(emberq_wave_active(), queue, prefix, prefix_size, body,
                                    body_size, timeout_ns);
}

/* The same for `*value`, with the size of its type. This is the cheapest push. */
#define emberq_gpu_push_value(queue, value, timeout_ns)                                            \
    emberq_push_value_among(emberq_wave_active(), queue, value, EMBERQ_TYPE_OF(value), timeout_ns)

/*
 * Pushes one large message, which the block's threads copy together. All of them call it, with the
 * same arguments, and get the same result. It is a barrier, so they may have just written `data`.
 */
EMBERQ_INLINE int emberq_gpu_push_block(emberq_gpu queue, const void *data, emberq_u32 size,
                                        emberq_i64 timeout_ns)
{
    return emberq_push_by_block(&queue, data, size, timeout_ns);
}

/*
 * Copies a message and acknowledges it. On -EMSGSIZE it stays queued and `*size` is its size.
 * `size` may be NULL. Lanes that wait together return together: once one has a result, those
 * without get -EAGAIN.
 */
EMBERQ_INLINE int emberq_gpu_pop(emberq_gpu queue, void *buffer, emberq_u32 capacity,
                                 emberq_u32 *size, emberq_i64 timeout_ns)
{
    return emberq_pop_bytes_among(emberq_wave_active(), queue, buffer, capacity, size, timeout_ns);
}

/* The same into `*value`. A message of any other size is -EMSGSIZE, and stays queued. */
#define emberq_gpu_pop_value(queue, value, timeout_ns)                                             \
    emberq_pop_value_among(emberq_wave_active(), queue, value, EMBERQ_TYPE_OF(value), timeout_ns)

/* Waits like a pop, and holds the message in place. Unsettled, it goes back when the port ends. */
EMBERQ_INLINE int emberq_gpu_acquire(emberq_gpu queue, emberq_gpu_message *message,
                                     emberq_i64 timeout_ns)
{
    return emberq_acquire_among(emberq_wave_active(), queue, message, timeout_ns);
}

/*
 * EMBERQ_FOR_EACH(queue, &message, &result) { ... }
 *
 * Runs the body in each lane that has acquired a message, until the stream ends or the port fails;
 * `result` is then -EPIPE or the error. The body settles its message, also before a `continue` or
 * a `break`. Those two are safe in it, whatever the compiler does. `return` and `goto` are not.
 * A `break` ends its own lane's loop, and the lanes of a wave leave together.
 */
#define EMBERQ_FOR_EACH(queue, message, result)                                                    \
    EMBERQ_EACH_LOOP(EMBERQ_EACH_NAME(__COUNTER__), emberq_wave_active(), 0, queue, message, result)

/*
 * The lanes that make this call together run one instruction, so they share its fence. Like a nack,
 * it ignores the empty message that a failed acquire leaves.
 */
EMBERQ_INLINE void emberq_gpu_ack(emberq_gpu queue, const emberq_gpu_message *message)
{
    if (message->data && emberq_port_check(&queue, EMBERQ_POP) > 0)
        emberq_pop_mark(&queue, message->private_ticket, EMBERQ_MARK_ACK,
                        EMBERQ_RELEASE); /* [mark] */
}

/* Hands the message back: it goes out again, with its delivery count raised. */
EMBERQ_INLINE void emberq_gpu_nack(emberq_gpu queue, const emberq_gpu_message *message)
{
    if (message->data && emberq_port_check(&queue, EMBERQ_POP) > 0)
        emberq_pop_mark(&queue, message->private_ticket, EMBERQ_MARK_NACK,
                        EMBERQ_RELEASE); /* [mark] */
}

/*
 * int emberq_gpu_call(emberq_gpu queue, const void *request, uint32_t size, void *reply,
 *                     uint32_t capacity, uint32_t *reply_size, int64_t timeout_ns);
 *
 * On a port of direction EMBERQ_CALL: sends a request, and waits for its own reply. It gives
 * -ECONNABORTED if the request leaves the queue with none. A reply over `capacity` or the port's
 * `max_reply` gives -EMSGSIZE and its size. `reply_size` may be NULL.
 *
 * Lanes that call together return together, so no reply may depend on the caller's own wave. Sizes
 * that are constants of up to 48 cost least, and zeros then fill `reply` up to its capacity.
 */
#define emberq_gpu_call(queue, request, size, reply, capacity, reply_size, timeout_ns)             \
    emberq_call_among(emberq_wave_active(), queue, EMBERQ_BYTES_AT(request, size),                 \
                      EMBERQ_ROOM_AT(reply, capacity), reply_size, timeout_ns)

/*
 * int emberq_gpu_reply(emberq_gpu queue, const emberq_gpu_message *request, const void *reply,
 *                      uint32_t size, int64_t timeout_ns);
 *
 * On a pop port: answers a request that was acquired, and acknowledges it. Each has room for
 * `max_reply` bytes, so the timeout never passes. After a failure the request is still held.
 */
#define emberq_gpu_reply(queue, request, reply, size, timeout_ns)                                  \
    emberq_reply_among(emberq_wave_active(), queue, request, EMBERQ_BYTES_AT(reply, size),         \
                       timeout_ns)

/* The host back end tells branches apart by where the mask is read, so read it in the caller. */
#ifndef EMBERQ_GPU_COMPILER
#define emberq_gpu_push(...) emberq_push_bytes_among(emberq_wave_active(), __VA_ARGS__)
#define emberq_gpu_push_gather(...) emberq_push_gather_among(emberq_wave_active(), __VA_ARGS__)
#define emberq_gpu_pop(...) emberq_pop_bytes_among(emberq_wave_active(), __VA_ARGS__)
#define emberq_gpu_acquire(...) emberq_acquire_among(emberq_wave_active(), __VA_ARGS__)
#endif

/* Device: the grid, of one dimension */

EMBERQ_INLINE emberq_u32 emberq_block_thread(void)
{
    return emberq_raw_place().thread;
}

EMBERQ_INLINE emberq_u32 emberq_block_index(void)
{
    return emberq_raw_place().block;
}

EMBERQ_INLINE emberq_u64 emberq_grid_thread(void)
{
    struct emberq_place place = emberq_raw_place();

    return (emberq_u64)place.block * place.threads + place.thread;
}

EMBERQ_INLINE emberq_u64 emberq_grid_threads(void)
{
    struct emberq_place place = emberq_raw_place();

    return (emberq_u64)place.blocks * place.threads;
}

/* The barrier of __syncthreads(). */
EMBERQ_INLINE void emberq_block_sync(void)
{
    emberq_raw_block_sync();
}

/* Pauses for roughly this long, up to a millisecond. Every loop that polls should call it. */
EMBERQ_INLINE void emberq_gpu_sleep(emberq_u32 nanoseconds)
{
    emberq_raw_sleep(nanoseconds);
}

/* Host: the rest of a port's calls are in <emberq/port.h> */

#ifndef EMBERQ_DEVICE_ONLY
#include <emberq/detail/runtime.h>

/* Opens a queue for kernels, and creates it if it is missing. `options` may be NULL. */
static inline int emberq_port_open(emberq_port **port, const char *name, int direction,
                                   const emberq_port_options *options)
{
    return emberq_port_open_with(port, name, direction, options, emberq_runtime_table());
}
#endif

#endif
