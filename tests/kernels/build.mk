# The kernel tests on GPU compilers. tests/build.mk runs the same sources on the host back end.

include tests/bench/gpu/build.mk

KERNEL_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/kernels/test_*_threads.c)) \
	$(CPP_KERNEL_TEST)
KERNEL_PROGRAMS = $(KERNEL_TESTS) $(EXAMPLES) $(GPU_BENCH)
GPU_COMPILERS = $(if $(HIPCC),hip) $(if $(NVCC),cuda)

TEST_PROGRAMS += $(VERIFY_CRC)
TEST_SUITES += test-gpu-builds

NEEDS_gpu-builds = libcmocka-dev $(PROBE_NEEDS)
NEEDS_test-gpu-builds = g++ python3-numpy python3-pytest $(NEEDS_gpu-builds)
NEEDS_gpu-check = libcmocka-dev python3 $(GPU_NEEDS)

# The probes cover the newer targets, in a fraction of the time that whole programs take.
$(BUILD)/obj/tests/%-cuda.o: USUAL_CUDA_ARCHS = $(call known_cuda_archs,sm_80 sm_90)

$(KERNEL_TESTS:%=%-hip): $(BUILD)/%: $(BUILD)/obj/%.o $(SUPPORT_OBJECTS) $(LIB_OBJECTS)
	$(call link_hip,$(CMOCKA_LIBS))

$(KERNEL_TESTS:%=%-cuda): $(BUILD)/%: $(BUILD)/obj/%.o $(SUPPORT_OBJECTS) $(LIB_OBJECTS)
	$(call link_cuda,$(CMOCKA_LIBS))

.PHONY: gpu-builds test-gpu-builds gpu-check

# The files' names keep them out of the other pytest runs, which have not built these.
GPU_TESTS ?= $(wildcard tests/*/gpu_*.py)

gpu-builds:
	@$(MAKE) -j$(JOBS) all $(STAND_IN) $(PROBES) \
		$(foreach kind,$(GPU_COMPILERS),$(KERNEL_PROGRAMS:%=%-$(kind)))

test-gpu-builds: gpu-builds
	@$(TEST_ENV) HIPCC='$(HIPCC)' NVCC='$(NVCC)' HIP_CLANG='$(HIP_CLANG)' PROBES='$(PROBES)' \
		HIP_CLANG_FLAGS='$(HIP_CLANG_FLAGS)' NVDISASM='$(NVDISASM)' \
		CUDA_LIB_FOLDERS='$(CUDA_LIB_FOLDERS)' $(PYTHON) -m pytest -c tests/pytest.ini $(GPU_TESTS)

gpu-check:
	@$(if $(GPU),,$(error gpu-check needs a GPU and its hipcc or nvcc, and found \
		$(if $(FOUND_GPU),no compiler,no GPU); make test runs these tests on the host back end))
	@$(MAKE) gpu-check-parts
	@echo "gpu-check passed ($(FOUND_GPU))"
