# `make test` runs every suite, and `make check` the quick ones. Both end with the totals.

CHECK_SUITES := test-units $(addprefix pytest/tests/,cli daemon python)

LINTERS += lint-totals-types

NEEDS_test = python3 $(call needs_of,$(TEST_SUITES))
NEEDS_check += python3-pytest $(NEEDS_test-programs)
NEEDS_lint-totals-types = mypy

# TOTALS reads a log of what run_suite prints, and fails unless each suite that it is told has passed.
TOTALS = $(PYTHON) -B tests/support/totals.py
run_suite = echo "== $(1)"; $(MAKE) $(1) 2>&1 && echo "== $(1) passed" || echo "== $(1) FAILED"

.PHONY: test check lint-totals-types

# Most suites use one core at most. Beside them run the GPU compilers, and in turn the suites that
# have a build of their own, whose output is shown at the end.
SUITES_ASIDE = $(filter $(TEST_SUITES),test-asan test-tsan test-fuzz test-model)

test:
	@$(MAKE) -j$(JOBS) test-programs
	@mkdir -p $(BUILD); { nice $(MAKE) gpu-builds >/dev/null 2>&1 & compilers=$$!; trap wait EXIT; \
	for suite in $(SUITES_ASIDE); do $(call run_suite,$$suite); done >$(BUILD)/aside.log & \
	for suite in $(filter-out $(SUITES_ASIDE),$(TEST_SUITES)); do \
		[ $$suite != test-gpu-builds ] || wait $$compilers; \
		$(call run_suite,$$suite); \
	done; wait; cat $(BUILD)/aside.log; } | tee $(BUILD)/test.log
	@$(TOTALS) $(BUILD)/test.log $(TEST_SUITES)

# The quick suites, all at once.
check:
	@$(MAKE) -j$(JOBS) test-programs
	@mkdir -p $(BUILD); $(MAKE) -j -Orecurse $(CHECK_SUITES:%=suite/%) | tee $(BUILD)/check.log
	@$(TOTALS) $(BUILD)/check.log $(CHECK_SUITES)

suite/%:
	+@$(call run_suite,$*)

lint-totals-types:
	@$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy-totals tests/support/totals.py \
		systemd/python_dir.py
