# `make gpu-bench`. Only GPU_BENCH_RUNS hold kernels, so only they go through a GPU compiler.

GPU_BENCH := $(BUILD)/tests/bench/gpu/gpu-bench
GPU_BENCH_RUNS := $(addprefix $(BUILD)/obj/tests/bench/gpu/,runs within lines calls)
GPU_BENCH_REST := $(call objects,$(addprefix tests/,bench/gpu/main.c bench/gpu/reader.c \
	support/daemon.c)) $(STATIC_LIB)

TEST_PROGRAMS += $(GPU_BENCH)
NEEDS_gpu-bench = $(NEEDS_demo)

$(GPU_BENCH): $(GPU_BENCH_RUNS:%=%.o) $(GPU_BENCH_REST)
	$(LINK) $(CJSON_LIBS)

$(GPU_BENCH)-hip: $(GPU_BENCH_RUNS:%=%-hip.o) $(GPU_BENCH_REST)
	$(link_hip)

$(GPU_BENCH)-cuda: $(GPU_BENCH_RUNS:%=%-cuda.o) $(GPU_BENCH_REST)
	$(link_cuda)

.PHONY: gpu-bench

gpu-bench:
	@$(MAKE) -j$(JOBS) $(BUILD)/bin/emberqd $(GPU_BENCH)$(GPU_SUFFIX)
	@$(TEST_ENV) $(GPU_BENCH)$(GPU_SUFFIX) --json $(BUILD)/gpu-bench.json
