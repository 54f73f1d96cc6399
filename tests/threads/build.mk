# The CMocka programs with "threads" in their name run once more, under ThreadSanitizer.

THREAD_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*threads*.c))

TEST_SUITES += test-tsan
NEEDS_test-tsan = libcmocka-dev sanitizers util-linux

ifeq ($(SANITIZE),thread)
$(THREAD_TESTS): $(call objects,tests/threads/one_mapping.c)
$(THREAD_TESTS): private ALL_LDFLAGS += -Wl,--wrap=mmap,--wrap=munmap
$(BUILD)/bin/emberqd: $(call objects,tests/threads/idle_daemon.c)
$(BUILD)/bin/emberqd: private ALL_LDFLAGS += -Wl,--wrap=ring_reclaim
endif

.PHONY: test-tsan test-threads

test-tsan:
	@$(MAKE) -j$(JOBS) BUILD=$(BUILD)/tsan SANITIZE=thread CFLAGS='-O1 -g1' test-threads

# Older sanitizers cannot cope with how widely newer kernels scatter a process's memory.
test-threads: $(THREAD_TESTS) $(BUILD)/bin/emberqd
	@set -e; for program in $(THREAD_TESTS); do $(TEST_ENV) TSAN_OPTIONS=halt_on_error=1 \
		timeout 300 setarch -R $$program; done
