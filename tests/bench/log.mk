# What fills a log for `emberq log` to read, and prints the same lines by fprintf.

LOG_LINES := $(BUILD)/bench/log-lines

BENCH_PROGRAMS += $(LOG_LINES)
TEST_PROGRAMS += $(if $(SANITIZE),,$(LOG_LINES))

$(LOG_LINES): $(call objects,tests/bench/log/lines.c) $(STATIC_LIB)
	$(LINK) $(CJSON_LIBS)
