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

# The first suites use one core at most. Meanwhile the GPU compilers run, and the suite under ASan,
# which has a build of its own. Its output is shown when its turn comes.
test:
	@$(MAKE) -j$(JOBS) test-programs
	@mkdir -p $(BUILD); { nice $(MAKE) gpu-builds >/dev/null 2>&1 & trap wait EXIT; \
	$(if $(filter test-asan,$(TEST_SUITES)),{ $(call run_suite,test-asan); } >$(BUILD)/asan.log &) \
	for suite in $(TEST_SUITES); do \
		case $$suite in test-asan | test-gpu-builds) wait;; esac; \
		if [ $$suite = test-asan ]; then cat $(BUILD)/asan.log; else $(call run_suite,$$suite); fi; \
	done; } | tee $(BUILD)/test.log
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
