# The linters, over every file of their kind. `make tidy/FILE` runs clang-tidy on one.

find_sources = $(sort $(shell find daemon client libq tests docs systemd -type f \( $(1) \)))
FORMATTED = $(call find_sources,-name '*.[ch]' -o -name '*.cpp' -o -name '*.hpp')
TIDIED = $(call find_sources,-name '*.c') $(wildcard tests/cpp/*.cpp tests/soak/*.cpp)
SHELL_SCRIPTS = $(shell grep -rIlE '^.!/(usr/)?bin/(env )?(ba)?sh|^. shellcheck shell=' \
	.ci daemon client libq tests docs systemd --exclude='*.md')

LINTERS += lint-format lint-tidy lint-shell lint-python

NEEDS_format = clang-format
NEEDS_lint-format = clang-format
NEEDS_lint-tidy += clang-tidy libcmocka-dev libnats-dev libck-dev?
NEEDS_lint-shell = shellcheck
NEEDS_lint-python = flake8

.PHONY: format lint-format lint-tidy lint-shell lint-python

format:
	@clang-format -i $(FORMATTED)

lint-format:
	@clang-format --dry-run --Werror $(FORMATTED)

lint-tidy:
	@$(MAKE) $(TIDIED:%=tidy/%)

# The analyzer follows a function's paths until it has this many nodes. At its own default of
# 225000 the functions that never run out of paths take most of the time that CI has.
TIDY_NODES ?= 50000

tidy/%:
	@report=$$(clang-tidy --quiet $* -- $(ALL_CPPFLAGS) -Itests $(TIDY_FLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) \
		$(if $(filter %.c,$*),-std=c11,-std=$(CPP_STANDARD)) 2>&1) || { echo "$$report"; exit 1; }

lint-shell:
	@shellcheck $(SHELL_SCRIPTS)

lint-python:
	@$(PYTHON) -m flake8 $(call find_sources,-name '*.py')
