# emberq.triton, in Triton's interpreter and compiled ahead of time. It needs no GPU.

# Every run of make comes here, so a Python's packages are found by their files. Starting it is slow.
SITE_FOLDERS = lib/python3*/site-packages lib64/python3*/site-packages lib/python3/dist-packages \
	local/lib/python3*/dist-packages
lacks = $(if $(wildcard $(SITE_FOLDERS:%=$(dir $(1))../%/$(2)/__init__.py)),,$(2))
if_fit = $(if $(strip $(foreach package,triton torch numpy pytest,$(call lacks,$(1),$(package)))),,$(1))
TRITON_PYTHON ?= $(firstword $(foreach python, \
	$(wildcard $(addsuffix /python3,$(EMBERQ_TOOLS)/triton/bin $(subst :, ,$(PATH)))), \
	$(call if_fit,$(python))))

TEST_SUITES += $(if $(TRITON_PYTHON),test-triton)
NEEDS_test-triton = $(NEEDS_all)

TRITON_RUNNER = $(or $(TRITON_PYTHON),python3)
TRITON_PYTEST = $(TEST_ENV) $(TRITON_RUNNER) -m pytest -c tests/pytest.ini

.PHONY: test-triton

# Triton chooses between its interpreter and its compiler as it is imported, hence two runs. The
# files' names keep them out of the other pytest runs.
test-triton: all $(STAND_IN)
	@$(TRITON_RUNNER) -c 'import triton.language' 2>/dev/null || { echo >&2 \
		"$(TRITON_RUNNER) has no Triton; set TRITON_PYTHON, or see docs/testing.md"; false; }
	@status=0; \
	TRITON_INTERPRET=1 $(TRITON_PYTEST) $(wildcard tests/triton/interpreted_*.py) || status=1; \
	TRITON_INTERPRET=0 $(TRITON_PYTEST) $(wildcard tests/triton/compiled_*.py) || status=1; \
	exit $$status
