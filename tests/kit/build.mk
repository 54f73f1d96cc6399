# `make gpu-kit`, and the parts that it shares with `make gpu-check`.

# A part is NAME:KIND:PROGRAM, and tests/kit/check knows how to run each kind. One of the kind
# `skip` has a reason for a program, with + for a space, and a `recipe` has a Python package.
test_parts = $(foreach program,$(2), \
	$(1)$(patsubst test_%_threads,%,$(notdir $(program))):test:$(program))
example_parts = $(foreach program,$(2),$(1)$(notdir $(program)):example:$(program))
RECIPE_PARTS = $(foreach package,cupy triton torch,python-$(package):recipe:$(package))
GPU_CHECK_PARTS = $(call test_parts,,$(KERNEL_TESTS)) \
	$(call example_parts,,$(EXAMPLES)) $(RELEASED_PARTS) $(RECIPE_PARTS)
KIT_PARTS = $(GPU_CHECK_PARTS) bench:bench:$(GPU_BENCH)

PART_TOOLS = $(BUILD)/bin/emberqd $(BUILD)/bin/emberq $(VERIFY_CRC)
RECIPE_TOOLS = $(SHARED_LIB) $(PYTHON_EXTENSION)
programs_of = $(filter $(BUILD)/%,$(subst :, ,$(1)))
list_parts = printf '%s\n' $(subst :$(BUILD)/,:,$(1)) | tr :+ '  ' >$(BUILD)/gpu-parts

# For the parts $(1) with the suffix $(2). PARTS='queues search' runs only some.
parts_need = $(PART_TOOLS) $(addsuffix $(2),$(call programs_of,$(1)))
check_parts = $(call list_parts,$(1)) && tests/kit/check $(BUILD) "$(2)" $(PARTS)

.PHONY: gpu-check-parts gpu-kit gpu-kit-forget gpu-kit-archive

gpu-check-parts:
	@$(MAKE) -j$(JOBS) $(call parts_need,$(GPU_CHECK_PARTS),$(GPU_SUFFIX)) $(RECIPE_TOOLS)
	@export TRITON_PYTHON='$(TRITON_PYTHON)'; $(call check_parts,$(GPU_CHECK_PARTS),$(GPU_SUFFIX))

# Code for sm_80 also runs on sm_86 and sm_89, and so on in each family. AMD has no such rule.
KIT_CUDA_SPREAD = $(call known_cuda_archs,sm_70 sm_75 sm_80 sm_90 sm_100 sm_120)
KIT_HIP_SPREAD = $(USUAL_HIP_ARCHS)
kit_archs = $(if $(filter file,$(origin $(1)_ARCHS)),$(KIT_$(1)_SPREAD),$($(1)_ARCHS))

KIT ?= $(BUILD)/emberq-gpu-kit.tar.gz
NEEDS_gpu-kit = libcmocka-dev $(if $(HIPCC)$(NVCC),,hipcc?)

# It has a build folder of its own, so that its architectures and the machine's do not mix.
gpu-kit:
	@$(MAKE) BUILD=$(BUILD)/kit KIT=$(KIT) SANITIZE= gpu-kit-archive \
		$(if $(NVCC),CUDA_ARCHS='$(call kit_archs,CUDA)') \
		$(if $(HIPCC),HIP_ARCHS='$(call kit_archs,HIP)')

# The driver compiles this for cards that are newer than all of CUDA_ARCHS.
KIT_PTX = $(patsubst sm_%,compute_%,$(lastword $(shell printf '%s\n' $(CUDA_ARCHS) | sort -V)))
KIT_NVCC = $(if $(NVCC),$(NVCC) -gencode arch=$(KIT_PTX)$(COMMA)code=$(KIT_PTX))

about_cuda = cuda: $(CUDA_ARCHS) and PTX for $(KIT_PTX), $(GPU_FLAGS), CUDA \
	$(shell $(NVCC) --version | sed -n 's/.*, V//p')
about_hip = hip: $(HIP_ARCHS), $(GPU_FLAGS), HIP \
	$(shell $(HIP) --version 2>/dev/null | sed -n 's/^HIP version: //p')

CUDA_LICENCE ?= $(firstword $(wildcard $(addprefix $(CUDA_BIN_FOLDER)/../, \
	EULA.txt LICENSE dist-info/nvidia_cuda_runtime*/licenses/License.txt)) \
	$(wildcard /usr/share/doc/nvidia-cuda-toolkit/copyright /usr/share/doc/cuda-cudart-*/copyright))

KIT_PROGRAMS = $(PART_TOOLS) $(foreach program,$(call programs_of,$(KIT_PARTS)), \
	$(program) $(GPU_COMPILERS:%=$(program)-%))

# Removes what was built for a vendor, unless that was for the same architectures and flags.
forget_other = about='$(about_$(1))'; [ "$$about" = "$$(cat $(BUILD)/about-$(1) 2>/dev/null)" ] || \
	{ find $(BUILD) -type f \( -name '*-$(1)' -o -name '*-$(1).o' \) -delete && \
	echo "$$about" >$(BUILD)/about-$(1); }

gpu-kit-forget:
	@mkdir -p $(BUILD) $(foreach vendor,$(GPU_COMPILERS),&& { $(call forget_other,$(vendor)); })

gpu-kit-archive: gpu-kit-forget
	@$(MAKE) -j$(JOBS) NVCC='$(KIT_NVCC)' $(KIT_PROGRAMS) $(RECIPE_TOOLS)
	@$(call list_parts,$(KIT_PARTS))
	@cat /dev/null $(GPU_COMPILERS:%=$(BUILD)/about-%) | CC='$(CC)' CUDA_LICENCE='$(CUDA_LICENCE)' \
		PYTHON_EXTENSION='$(PYTHON_EXTENSION)' tests/kit/pack $(BUILD) $(KIT) $(KIT_PROGRAMS)
