/*
 * What libemberq exports for the host back end. Only the headers' inline code calls these.
 * Outside a kernel, the caller is the only lane of a wave of one.
 */
#ifndef EMBERQ_DETAIL_BACKEND_H
#define EMBERQ_DETAIL_BACKEND_H

#include <emberq/detail/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct emberq_place;
struct emberq_host_stream;
struct emberq_gpu;
struct emberq_log_site;
struct emberq_log_argument;

EMBERQ_API const struct emberq_place *emberq_host_place(void);
EMBERQ_API int emberq_host_is_private(const void *address);

/* `site` tells one call in the source from another, and as a signed number is larger for a later
 * one. Its low half is the line. */
EMBERQ_API emberq_u64 emberq_host_active(emberq_u64 site);
EMBERQ_API emberq_u64 emberq_host_ballot(emberq_u64 lanes, int vote);
EMBERQ_API emberq_u64 emberq_host_shuffle(emberq_u64 lanes, emberq_u64 value, emberq_u32 lane);
EMBERQ_API void emberq_host_sync(emberq_u64 lanes);
EMBERQ_API void emberq_host_block_sync(void);
EMBERQ_API emberq_u64 emberq_host_clock(void);
EMBERQ_API void emberq_host_sleep(emberq_u32 nanoseconds);

/* Each of `lanes` gets those of them that brought the same key. */
EMBERQ_API emberq_u64 emberq_host_match(emberq_u64 lanes, emberq_u64 key);

/* The block's barrier, at which every thread gets the value of thread 0. */
EMBERQ_API emberq_u64 emberq_host_block_share(emberq_u64 value);

/*
 * All of `lanes` call this last in a pop or an acquire that may wait. `served` is 0 in those that
 * will be told to call again. Strict mode knows the pop by the lane's last emberq_host_active().
 */
EMBERQ_API void emberq_host_part(emberq_u64 lanes, int served);

/* Called before each read-modify-write. One by a kernel on mapped memory ends that kernel. */
EMBERQ_API void emberq_host_check_modify(const volatile void *word);

/* Writes a line of a log, for a kernel's lane or for a plain thread. */
EMBERQ_API void emberq_host_log(const struct emberq_gpu *log, const struct emberq_log_site *site,
                                const struct emberq_log_argument *arguments, emberq_u32 count);

/* Those that return a string return NULL, or a description of their failure. */
EMBERQ_API const char *emberq_host_describe(emberq_u32 *width, emberq_u32 *resident_waves);
EMBERQ_API const char *emberq_host_map(void *memory, emberq_u64 size);
EMBERQ_API void emberq_host_unmap(void *memory);
EMBERQ_API const char *emberq_host_stream_create(struct emberq_host_stream **stream);
EMBERQ_API const char *emberq_host_stream_wait(struct emberq_host_stream *stream);
EMBERQ_API void emberq_host_stream_destroy(struct emberq_host_stream *stream);
EMBERQ_API const char *emberq_host_launch(struct emberq_host_stream *stream,
                                          void (*kernel)(const void *argument), emberq_u32 blocks,
                                          emberq_u32 threads, const void *argument,
                                          emberq_u64 argument_size);

#ifdef __cplusplus
}
#endif

#endif
