# `make abi-check` compares the library's binary interface with the committed baseline, and
# `make abi-baseline` accepts it as the new one. The library is built apart for this, so that
# neither CC nor CFLAGS can change the description.

ABI_BASELINE ?= libq/libemberq.abi
ABI_DIR := $(BUILD)/abi

TEST_SUITES += abi-check
NEEDS_abi-check = abigail-tools
NEEDS_abi-baseline = abigail-tools

.PHONY: abi-describe abi-check abi-baseline

abi-describe:
	@$(MAKE) -s -j$(JOBS) BUILD=$(ABI_DIR) CC=gcc CFLAGS='-O0 -g' SANITIZE= WERROR= \
		$(ABI_DIR)/lib/libemberq.so
	@abidw --headers-dir libq/include --drop-private-types --exported-interfaces-only \
		--drop-undefined-syms --no-architecture --no-comp-dir-path --no-corpus-path \
		--no-elf-needed --no-show-locs --no-parameter-names --type-id-style hash \
		--out-file $(ABI_DIR)/libemberq.abi $(ABI_DIR)/lib/libemberq.so

abi-check: abi-describe
	@abidiff $(ABI_BASELINE) $(ABI_DIR)/libemberq.abi || { \
		echo "The ABI differs from $(ABI_BASELINE). Undo the change; or, if it only adds calls" \
			"or fields at the end of a struct that may grow, run make abi-baseline." >&2; false; }
	@echo "The ABI matches $(ABI_BASELINE)."

abi-baseline: abi-describe
	cp $(ABI_DIR)/libemberq.abi $(ABI_BASELINE)
