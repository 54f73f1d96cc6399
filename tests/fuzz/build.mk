# Each tests/fuzz/fuzz_NAME.c is a libFuzzer program, built by clang under ASan and UBSan.
#
#   make test-fuzz      a few seconds of each, from a fixed seed
#   make fuzz           FUZZ_SECONDS of each; FUZZERS=NAME picks one. The corpus stays in build/fuzz/

FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
FUZZ_BUILD = $(BUILD)/fuzz

# Dictionaries stand in for tracing comparisons, which is slow.
FUZZ_CFLAGS = -O1 -gline-tables-only -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp

TEST_SUITES += test-fuzz
NEEDS_fuzz = clang libclang-rt-dev
NEEDS_test-fuzz = $(NEEDS_fuzz)

$(BUILD)/obj/tests/fuzz/%.o: ALL_CPPFLAGS += -Idaemon -Iclient
tidy/tests/fuzz/%: TIDY_FLAGS += -Idaemon -Iclient

STAGED_FUZZERS := $(BUILD)/fuzz_requests $(BUILD)/fuzz_file
STAGE_WRAPS := mmap munmap call_send random_salt log_line

$(STAGED_FUZZERS): FUZZ_LDFLAGS = $(STAGE_WRAPS:%=-Wl,--wrap=%)
$(STAGED_FUZZERS): $(call objects,tests/fuzz/stage.c) $(LIB_OBJECTS) $(CORE_OBJECTS) \
	$(filter-out %/main.o %/server.o %/connection.o,$(DAEMON_OBJECTS))
$(BUILD)/fuzz_formats $(BUILD)/fuzz_structs: $(FORMAT_OBJECTS) \
	$(call objects,tests/fuzz/decoding.c libq/common/record_type.c libq/common/units.c)
$(BUILD)/fuzz_log: $(LIB_OBJECTS) $(FORMAT_OBJECTS) $(call objects,client/log/render.c)
$(BUILD)/fuzz_log: FUZZ_LDFLAGS = -Wl,--wrap=clock_gettime

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o
	$(LINK) -fsanitize=fuzzer $(FUZZ_LDFLAGS) $(CJSON_LIBS)

.PHONY: fuzzers test-fuzz fuzz

fuzzers:
	@$(MAKE) -j$(JOBS) BUILD=$(FUZZ_BUILD) CC=$(FUZZ_CC) SANITIZE=address,undefined \
		CFLAGS='$(FUZZ_CFLAGS)' $(FUZZERS:%=$(FUZZ_BUILD)/fuzz_%)

test-fuzz: fuzzers
	@echo $(FUZZERS) | xargs -n 1 -P $(JOBS) sh -c 'tests/fuzz/run $(FUZZ_BUILD) $$0 short'

fuzz: fuzzers
	@set -e; for name in $(FUZZERS); do tests/fuzz/run $(FUZZ_BUILD) $$name $(FUZZ_SECONDS); done
