# Where the GPU toolkits keep their files. Each compiler is asked, because the hipcc or nvcc on PATH
# is often a link or a script in some other folder.

nvcc_setting = $(if $(NVCC),$(shell $(NVCC) --dryrun -E -x cu /dev/null 2>&1 | \
	sed -n 's/^.\$$ $(1)=//p' | tr -d '"'))

CUDA_BIN_FOLDER = $(call nvcc_setting,_HERE_)
CUDA_LIB_FOLDERS = $(patsubst -L%,%,$(filter-out %/stubs,$(call nvcc_setting,LIBRARIES)))

# Asking hipcc takes a moment, so it is done once, on demand.
HIP_FOLDER = $(eval HIP_FOLDER := $(if $(HIPCC),$(shell \
	$(HIPCC) --offload-arch=gfx90a --cuda-device-only -v -E -x hip /dev/null 2>&1 >/dev/null | \
	sed -n 's/^Found HIP installation: \(.*\), version.*/\1/p')))$(HIP_FOLDER)
