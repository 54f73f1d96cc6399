# Each folder describes its own part in a *.mk file, and adds to the lists declared here.
#
#   make                  the programs, the libraries and the examples, under build/
#   make demo | check | test | lint | bench | install
#   make setup GOAL       install what that goal needs, and make it; with no goal, what any needs
#
# BUILD=dir builds elsewhere, SANITIZE=address,undefined with sanitizers, WERROR=1 strictly.

# Other software exports these names, with other meanings, so only the command line sets them.
$(foreach name,BUILD DATADIR FOR MODELS,$(if $(filter environment,$(origin $(name))), \
	$(eval undefine $(name))))
INHERITED := $(filter-out MAKE%,$(foreach name,$(.VARIABLES), \
	$(if $(filter environment,$(origin $(name))),$(name))))

BUILD ?= build
# The tests use the system's Python, which has their packages. An installation is for the active one.
INSTALLING := $(filter install install-files uninstall,$(MAKECMDGOALS))
PYTHON ?= $(firstword $(if $(INSTALLING),,$(wildcard /usr/bin/python3)) python3)
export EMBERQ_TOOLS ?= $(abspath $(BUILD))/tools
JOBS ?= $(shell nproc)
VERSION := $(shell sed -n 's/^.define EMBERQ_VERSION "\(.*\)"/\1/p' libq/include/emberq/emberq.h)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
ALL_CPPFLAGS = -D_GNU_SOURCE -DEMBERQ_OWN_BUILD -Ilibq/include -Ilibq $(CPPFLAGS) $(LIBRARY_CPPFLAGS)
ALL_CFLAGS = -std=c11 -pthread $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes \
	$(SANITIZER_FLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed $(SANITIZER_FLAGS) $(LDFLAGS)

PKG_CONFIG ?= pkg-config
COMMA := ,
LIBRARY_CPPFLAGS :=

# $(call library,NAME,MODULE,FLAGS) sets NAME_LIBS, unless the user has: to what pkg-config says of
# MODULE, or else to FLAGS. A folder that the linker has to be told, the loader has to be told too.
pkg_config = $(shell $(PKG_CONFIG) $(1) 2>/dev/null)
with_rpath = $(1) $(if $(PKG_CONFIG_SYSROOT_DIR),, \
	$(patsubst -L%,-Wl$(COMMA)-rpath$(COMMA)%,$(filter -L%,$(1))))
library = $(if $(filter undefined,$(origin $(1)_LIBS)), \
	$(eval $(1)_LIBS := $$(strip $$(call with_rpath,$$(or $$(call pkg_config,--libs $(2)),$(3))))) \
	$(eval LIBRARY_CPPFLAGS += $$(call pkg_config,--cflags $(2))))

$(call library,CJSON,libcjson,-lcjson)
$(call library,UV,libuv,-luv)
$(call library,CMOCKA,cmocka,-lcmocka)
$(call library,NATS,libnats,-lnats)

# $(call which,PROGRAM,MORE:FOLDERS). Before 4.3, make takes a bare `command` for a program.
which = $(shell PATH="$$PATH$(2:%=:%)"; command -v $(1))

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
quoted = '$(subst ','\'',$(1))'
quiet = $(if $(V),,@printf '  %-5s %s\n' $(1) $@;)
LINK = $(call quiet,LINK) mkdir -p $(@D) && $(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ \
	$(filter %.o %.a,$^)

PRODUCTS :=      # what `make` builds
TEST_PROGRAMS := # what the tests need beside the products, in every build that they run on
TEST_SUITES :=   # the targets that `make test` runs
LINTERS :=       # the targets that `make lint` runs

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-print-directory --no-builtin-rules

# These goals change what make finds as it starts, so beside one, each goal gets a make of its own.
UPHEAVALS := setup setup-bench clean

ifneq ($(and $(filter $(UPHEAVALS),$(MAKECMDGOALS)),$(word 2,$(MAKECMDGOALS))),)

.PHONY: in-turn $(MAKECMDGOALS)

$(sort $(MAKECMDGOALS)): in-turn
	@:

in-turn:
	@$(foreach goal,$(MAKECMDGOALS),$(MAKE) $(goal) $(if $(filter setup,$(goal)), \
		FOR='$(filter-out $(UPHEAVALS),$(MAKECMDGOALS))') &&) true

else

include libq/build.mk libq/gpu.mk libq/abi.mk
include $(sort $(wildcard daemon/*.mk client/*.mk libq/*/*.mk docs/*.mk docs/*/*.mk))
include $(sort $(wildcard tests/*.mk tests/*/*.mk systemd/*.mk))

# For each command, make would evaluate and export any variable of ours, such as CUDA, that shares
# its name with one of the environment's.
unexport INHERITED $(foreach name,$(INHERITED),$(if $(filter file,$(origin $(name))),$(name)))

.PHONY: all test-programs lint clean

all: $(PRODUCTS)

NEEDS_lint = $(call needs_of,$(LINTERS))

test-programs: all $(TEST_PROGRAMS)

lint:
	@$(MAKE) -j$(JOBS) $(LINTERS)

clean:
	rm -rf $(BUILD)

$(BUILD)/obj/%.o: %.c $(BUILD)/flags/c
	$(call quiet,CC) mkdir -p $(@D) && $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# $(BUILD)/flags/NAME holds FLAGS_NAME, and is rewritten only when that has changed.
FLAGS_c = $(CC) $(CPPFLAGS) $(LIBRARY_CPPFLAGS) $(CFLAGS) $(SANITIZE) $(LDFLAGS) \
	$(CJSON_LIBS) $(UV_LIBS) $(CMOCKA_LIBS) $(NATS_LIBS)

# `sudo make install` has lost the flags of the make before it, and is to install what that built.
# Only the Python extension is built again, if it was for another Python.
GIVEN_FLAGS := $(filter-out default file undefined, \
	$(foreach name,CC CPPFLAGS CFLAGS SANITIZE LDFLAGS,$(origin $(name))))
KEEP_FLAGS := $(if $(GIVEN_FLAGS),,$(filter install install-files,$(MAKECMDGOALS)))

differ = $(or $(subst x$(1),,x$(2)),$(subst x$(2),,x$(1)))
flags_kept = $(and $(KEEP_FLAGS),$(filter-out python,$(1)))
flags_changed = $(call differ,$(strip $(file <$(BUILD)/flags/$(1))),$(strip $(FLAGS_$(1))))

.PHONY: new-flags
.SECONDEXPANSION:
$(BUILD)/flags/%: $$(if $$(call flags_kept,$$*),,$$(if $$(call flags_changed,$$*),new-flags))
	@mkdir -p $(@D) && printf '%s\n' $(call quoted,$(strip $(FLAGS_$*))) >$@

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

endif
