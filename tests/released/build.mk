# Release 0.1.0 with today's build: its kernels, and in together.py its programs and static library.

RELEASED_TESTS := $(patsubst %,$(RELEASED)/tests/kernels/test_%_threads,primitives protocol queues)
RELEASED_EXAMPLES := $(addprefix $(RELEASED)/docs/examples/,checksum search)
RELEASED_PARTS := $(if $(HAS_RELEASE), \
	$(call test_parts,released-,$(RELEASED_TESTS)) \
	$(call example_parts,released-,$(RELEASED_EXAMPLES)) \
	released-mixed:test:$(RELEASED)/mixed released-library:test:$(RELEASED)/library, \
	released:skip:git+has+no+release+0.1.0+here)

TEST_PROGRAMS += $(if $(SANITIZE),,$(call programs_of,$(RELEASED_PARTS)))
TEST_SUITES += test-released
NEEDS_test-released = git libcmocka-dev python3-pytest

# The release's library, but for its host back end, which today's kernels have outgrown.
HYBRID_OBJECTS := $(filter-out $(call released_objects,libq/host/%),$(RELEASED_LIB_OBJECTS)) \
	$(filter $(BUILD)/obj/libq/emulator/%,$(LIB_OBJECTS))

# $(1) is a vendor's suffix, or empty, and $(2) the command that links for it.
define released_programs
$(addsuffix $(1),$(RELEASED_TESTS) $(RELEASED_EXAMPLES)): $(RELEASED)/%: $(RELEASED_OBJ)/%.o \
		$(SUPPORT_OBJECTS) $(STATIC_LIB)
	$(2)

$(RELEASED)/mixed$(1): $(BUILD)/obj/tests/released/mixed$(1).o $(STATIC_LIB)
$(RELEASED)/library$(1): $(RELEASED_OBJ)/tests/released/mixed$(1).o $(HYBRID_OBJECTS)
$(RELEASED)/mixed$(1) $(RELEASED)/library$(1): $(BUILD)/obj/tests/released/side$(1).o \
		$(RELEASED_OBJ)/tests/released/side$(1).o $(SUPPORT_OBJECTS)
	$(2)
endef

$(eval $(call released_programs,,$$(LINK) $$(CMOCKA_LIBS) $$(CJSON_LIBS)))
$(eval $(call released_programs,-hip,$$(call link_hip,$$(CMOCKA_LIBS))))
$(eval $(call released_programs,-cuda,$$(call link_cuda,$$(CMOCKA_LIBS))))

$(RELEASED)/tests/puppet: $(patsubst %.c,$(RELEASED_OBJ)/%.o,$(wildcard tests/support/puppet/*.c)) \
		$(call objects,tests/released/no_naps.c) $(RELEASED)/lib/libemberq.a
	$(LINK) -Wl,--wrap=syscall $(CJSON_LIBS)

# The soak's workers with the release's library, in one object that shows only its table of roles.
$(RELEASED_OBJ)/roles.o: $(patsubst %,$(RELEASED_OBJ)/tests/soak/%.o,worker producers consumers kernels) \
		$(RELEASED)/lib/libemberq.a
	$(call quiet,LINK) $(PARTIAL_LINK) -o $@ $^ && \
		$(OBJCOPY) --redefine-sym roles=released_roles --keep-global-symbol released_roles $@

TOGETHER_PROGRAMS := $(RELEASED)/soak $(foreach build,$(BUILD) $(RELEASED), \
	$(addprefix $(build)/,bin/emberq bin/emberqd tests/puppet))

.PHONY: test-released

test-released:
ifeq ($(HAS_RELEASE),)
	@echo "Skipped: git has no release 0.1.0 here. In a shallow clone, run git fetch --unshallow."
else
	@$(MAKE) -j$(JOBS) $(call parts_need,$(RELEASED_PARTS),) $(TOGETHER_PROGRAMS)
	@$(call check_parts,$(RELEASED_PARTS),)
	@$(PYTEST) tests/released/together.py
endif
