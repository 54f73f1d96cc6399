/* The sentence behind emberq_error(). Each of these returns `error`, a negative errno. */
#pragma once

__attribute__((format(printf, 2, 3))) int fail(int error, const char *format, ...);

/* Formats nothing, so it suits results that callers poll for. */
int fail_plainly(int error, const char *sentence);

int fail_out_of_memory(void);
int fail_out_of_files(void);
