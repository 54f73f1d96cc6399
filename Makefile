# Each folder describes its own part in a *.mk file, and adds to the lists declared here.
#
#   make                  the programs, the libraries and the examples, under build/
#   make setup            install the Debian packages that the other targets need
#   make demo | test | lint | bench | install
#
# BUILD=dir builds elsewhere, SANITIZE=address,undefined with sanitizers, WERROR=1 strictly.

BUILD ?= build
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
JOBS ?= $(shell nproc)
VERSION := $(shell sed -n 's/^.define EMBERQ_VERSION "\(.*\)"/\1/p' libq/include/emberq/emberq.h)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
ALL_CPPFLAGS = -D_GNU_SOURCE -Ilibq/include -Ilibq $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -pthread $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes \
	$(SANITIZER_FLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed $(SANITIZER_FLAGS) $(LDFLAGS)

CJSON_LIBS ?= -lcjson
UV_LIBS ?= -luv
CMOCKA_LIBS ?= -lcmocka

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
quiet = $(if $(V),,@printf '  %-5s %s\n' $(1) $@;)
LINK = $(call quiet,LINK) mkdir -p $(@D) && $(CC) $(ALL_LDFLAGS) -o $@ $(filter %.o %.a,$^)

PRODUCTS :=      # what `make` builds
PACKAGES := build-essential # what `make setup` installs
TEST_PROGRAMS := # what the tests need beside the products, in every build that they run on
TEST_SUITES :=   # the targets that `make test` runs, one after another
LINTERS :=       # the targets that `make lint` runs

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-print-directory --no-builtin-rules

# `make -j setup test` has to install before it compiles.
ifneq ($(filter setup clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

include libq/build.mk
include $(sort $(wildcard daemon/*.mk client/*.mk client/*/*.mk libq/*/*.mk docs/*.mk docs/*/*.mk))
include $(sort $(wildcard tests/*.mk tests/*/*.mk systemd/*.mk))

.PHONY: all setup test test-programs lint clean

all: $(PRODUCTS)

setup:
	@tests/support/install-packages $(sort $(PACKAGES))

test-programs: all $(TEST_PROGRAMS)

# The first suites wait a good deal, and meanwhile the GPU compilers get the time that they leave.
test:
	@$(MAKE) -j$(JOBS) test-programs
	@nice $(MAKE) gpu-builds >/dev/null 2>&1 & trap wait EXIT; \
	set -e; for suite in $(TEST_SUITES); do \
		echo "== $$suite"; [ $$suite != test-gpu-builds ] || wait; $(MAKE) $$suite; \
	done

lint:
	@$(MAKE) -j$(JOBS) $(LINTERS)

clean:
	rm -rf $(BUILD)

$(BUILD)/obj/%.o: %.c
	$(call quiet,CC) mkdir -p $(@D) && $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
