# The rules that build any kernel source three ways: FILE.c gives $(BUILD)/obj/FILE.o for the host
# back end, FILE-hip.o with hipcc and FILE-cuda.o with nvcc.

HIPCC ?= $(call which,hipcc,/opt/rocm/bin)
NVCC ?= $(call which,nvcc,/usr/local/cuda/bin)
GPU_FLAGS ?= -O2

# "hip gfx90a", "cuda sm_90" or nothing. Asking can take a moment, so it is done once, on demand.
FOUND_GPU = $(eval FOUND_GPU := $(shell libq/find-gpu))$(FOUND_GPU)
found_archs = $(if $(filter $(1),$(FOUND_GPU)),$(filter-out $(1),$(FOUND_GPU)),$($(2)))
HIP_ARCHS ?= $(call found_archs,hip,USUAL_HIP_ARCHS)
CUDA_ARCHS ?= $(call found_archs,cuda,USUAL_CUDA_ARCHS)

# With no GPU, the targets are those of the usual ones that the compiler knows.
USUAL_HIP_ARCHS = $(eval USUAL_HIP_ARCHS := $(shell \
	for arch in gfx90a gfx940 gfx942 gfx950 gfx1030 gfx1100 gfx1201; do \
		$(HIPCC) --offload-arch=$$arch --cuda-device-only -nogpuinc -E -x hip /dev/null \
			>/dev/null 2>&1 && echo $$arch; \
	done))$(USUAL_HIP_ARCHS)
known_cuda_archs = $(filter $(1),$(shell $(NVCC) --list-gpu-code))
USUAL_CUDA_ARCHS = $(call known_cuda_archs,sm_80 sm_90 sm_100 sm_120)

# The vendor whose device and compiler are both here, if any.
GPU = $(strip $(if $(HIPCC),$(filter hip,$(FOUND_GPU))) $(if $(NVCC),$(filter cuda,$(FOUND_GPU))))
GPU_SUFFIX = $(addprefix -,$(firstword $(GPU)))

# With no target given, hipcc asks the driver, even to link, and is noisy where there is none.
HIP = $(or $(HIPCC),$(error hipcc is not installed; run make setup hip, or set HIPCC)) \
	$(HIP_ARCHS:%=--offload-arch=%)
CUDA = $(or $(NVCC),$(error nvcc is not installed; install the CUDA toolkit, or set NVCC)) \
	$(foreach arch,$(CUDA_ARCHS),-gencode arch=$(arch:sm_%=compute_%),code=$(arch))
GPU_COMPILE = -std=c++17 $(ALL_CPPFLAGS) $(GPU_FLAGS) -MMD -MP -MF $(@:.o=.d) -c -o $@ $<

FLAGS_hip = $(HIPCC) $(FOUND_GPU) $(value HIP_ARCHS) $(GPU_FLAGS)
FLAGS_cuda = $(NVCC) $(FOUND_GPU) $(value CUDA_ARCHS) $(GPU_FLAGS)

COMPILE_HIP = $(call quiet,HIPCC) mkdir -p $(@D) && \
	$(HIP) -Wall -Wextra $(if $(WERROR),-Werror) -x hip $(GPU_COMPILE)
COMPILE_CUDA = $(call quiet,NVCC) mkdir -p $(@D) && \
	$(CUDA) $(if $(WERROR),-Werror all-warnings) -x cu $(GPU_COMPILE)

$(BUILD)/obj/%-hip.o: %.c $(BUILD)/flags/c $(BUILD)/flags/hip
	$(COMPILE_HIP)

$(BUILD)/obj/%-hip.o: %.cpp $(BUILD)/flags/c $(BUILD)/flags/hip
	$(COMPILE_HIP)

$(BUILD)/obj/%-cuda.o: %.c $(BUILD)/flags/c $(BUILD)/flags/cuda
	$(COMPILE_CUDA)

$(BUILD)/obj/%-cuda.o: %.cpp $(BUILD)/flags/c $(BUILD)/flags/cuda
	$(COMPILE_CUDA)

# nvcc does not know the host linker's flags, so it is told to pass them on.
nvcc_flags = $(foreach flag,$(1),$(if $(filter -Wl% -pthread,$(flag)), \
	-Xcompiler '"$(flag)"',$(flag)))
GPU_INPUTS = -o $@ $(filter %.o,$^) $(filter %.a,$^)
link_hip = $(call quiet,LINK) mkdir -p $(@D) && \
	$(HIP) $(GPU_INPUTS) $(LDFLAGS) $(1) $(CJSON_LIBS)
link_cuda = $(call quiet,LINK) mkdir -p $(@D) && \
	$(CUDA) $(GPU_INPUTS) $(call nvcc_flags,$(LDFLAGS) $(1) $(CJSON_LIBS) -pthread)

# NVIDIA's own package for the driver's release. A distribution's would bring a driver along.
CUDA_PACKAGE = cuda-minimal-build-$(or $(shell nvidia-smi 2>/dev/null | \
	sed -n 's/.*CUDA Version: \([0-9]*\)\.\([0-9]*\).*/\1-\2/p'),13-0)
NEEDS_hip = $(if $(HIPCC),,hipcc)
NEEDS_cuda = $(if $(NVCC),,$(CUDA_PACKAGE))
GPU_NEEDS = $(call needs_of,$(firstword $(FOUND_GPU)))
