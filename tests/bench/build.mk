# The CPU benchmark; docs/performance.md has its method.
#
#   make setup bench   installs the peers first; one that is missing is skipped
#   make bench         measures, prints the table and writes build/bench/results.json
#                      BENCH='--only NAME' runs one row, and BENCH=--list names them
#   make bench-release the same for emberq beside release 0.1.0 alone, which is quicker
#   make bench-docs    puts those results into docs/performance.md and docs/performance.svg
#                      BENCH=--add puts in only the rows of the last run with --only
#
# A row that needs a program of its own adds it to BENCH_PROGRAMS.

TRIAL := $(BUILD)/bench/trial
QUEUE_OBJECTS := $(call objects,$(wildcard tests/bench/queues/*.c)) \
	$(BUILD)/obj/tests/bench/queues/boost_queue.o
TRIAL_OBJECTS := $(QUEUE_OBJECTS) \
	$(call objects,$(wildcard tests/bench/trial/*.c) tests/support/daemon.c libq/common/units.c)
BENCH_DRIVER = PYTHONPATH=tests $(TEST_ENV) $(PYTHON) -m bench.driver

RELEASED_TRIAL := $(if $(HAS_RELEASE),$(addprefix $(RELEASED)/,bench/trial bin/emberqd bin/emberq))

BENCH_PROGRAMS += $(TRIAL) $(RELEASED_TRIAL)
TEST_PROGRAMS += $(if $(SANITIZE),,$(TRIAL))
LINTERS += lint-bench-types

NEEDS_bench = g++ git python3 libboost-dev? libck-dev? libdpdk-dev? libzmq3-dev? iceoryx? \
	libiceoryx-binding-c-dev? libnats-dev? nats-server?
NEEDS_bench-release = g++ git python3
NEEDS_test-programs += libck-dev?
NEEDS_lint-bench-types = mypy

# Header-only peers are compiled here, so these are their settings. libemberq stays as it ships.
PEER_CFLAGS ?= -O3 -g1 -fno-strict-aliasing $(if $(filter x86_64%,$(shell $(CC) -dumpmachine)),-march=native)
PEER_CPPFLAGS = $(addprefix -isystem ,$(shell ls -d /usr/include/iceoryx/v* 2>/dev/null \
	$(foreach root,/usr $(EMBERQ_TOOLS)/usr,$(root)/include/dpdk $(root)/include/*-linux-gnu/dpdk)))

# The sources find their peers with __has_include, and this asks the compiler the same question.
if_header = $(shell printf '\043if !__has_include(<$(1)>)\n\043error\n\043endif\n' | \
	$(CC) $(CPPFLAGS) $(PEER_CPPFLAGS) -E -x c - >/dev/null 2>&1 && echo $(2))
PEER_LIBS = $(call if_header,zmq.h,-lzmq) $(call if_header,boost/version.hpp,-lstdc++) \
	$(call if_header,iceoryx_binding_c/api.h,-liceoryx_binding_c)
FLAGS_peers = $(PEER_CFLAGS) $(PEER_LIBS) $(call if_header,ck_ring.h,ck) $(call if_header,rte_ring.h,dpdk)

.PHONY: setup-bench bench bench-release bench-docs lint-bench-types

setup-bench:
	@$(MAKE) setup FOR=bench

bench:
	@$(MAKE) -j$(JOBS) all $(BENCH_PROGRAMS)
	@$(BENCH_DRIVER) $(BENCH)

bench-release:
	@$(MAKE) -j$(JOBS) all $(BENCH_PROGRAMS)
	@$(BENCH_DRIVER) --against 0.1.0 $(BENCH)

bench-docs:
	@$(BENCH_DRIVER) --docs docs $(BENCH)

$(QUEUE_OBJECTS): $(BUILD)/flags/c $(BUILD)/flags/peers
$(QUEUE_OBJECTS): ALL_CFLAGS += $(PEER_CFLAGS) $(PEER_CPPFLAGS)
tidy/tests/bench/queues/%: TIDY_FLAGS += $(PEER_CFLAGS) $(PEER_CPPFLAGS)

$(BUILD)/obj/tests/bench/queues/boost_queue.o: tests/bench/queues/boost_queue.cpp
	$(call quiet,CXX) mkdir -p $(@D) && $(CC) -x c++ -std=c++17 $(ALL_CPPFLAGS) $(WARNINGS) \
		$(CFLAGS) $(PEER_CFLAGS) -DNDEBUG -MMD -MP -c -o $@ $<

# The release's trial is the same objects, but for those with calls that are headers, or are newer.
INLINING := $(addprefix tests/bench/,trial/sender.o $(patsubst %,queues/emberq_%.o,values waves calls))

$(RELEASED_OBJ)/tests/bench/queues/%.o: ALL_CFLAGS += $(PEER_CFLAGS)
$(TRIAL): $(TRIAL_OBJECTS) $(SHARED_LIB)
$(RELEASED)/bench/trial: $(RELEASED)/lib/$(SONAME) $(INLINING:%=$(RELEASED_OBJ)/%) \
	$(filter-out $(INLINING:%=$(BUILD)/obj/%),$(TRIAL_OBJECTS))
$(TRIAL) $(RELEASED)/bench/trial:
	$(LINK) $(@D)/../lib/$(SONAME) -Wl,-rpath,'$$ORIGIN/../lib' $(CJSON_LIBS) $(PEER_LIBS) -lrt -lm

lint-bench-types:
	@$(PYTHON) -m mypy --config-file tests/bench/mypy.ini --cache-dir $(BUILD)/bench/mypy \
		$(wildcard tests/bench/driver/*.py tests/bench/rows/*.py) tests/bridge/relay.py
